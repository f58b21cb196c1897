"""Finds what Pulumi would delete, once a program has ended, that the plan doesn't delete."""

from collections.abc import Callable, Collection, Iterable, Iterator

from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.pulumi_cli.event_types import EngineStep, is_provider, local_name, name_in
from pulumi_pipeline.pulumi_cli.operations.recording import Recording, Stop
from pulumi_pipeline.pulumi_cli.state.export import Resource

_REPLACING = ("replace", "create-replacement", "import-replacement", "read-replacement", "delete-replaced")


def _owns_object(resource: Resource) -> bool:
    """Tell whether a provider is asked to delete something when the program leaves this resource out."""
    is_declared_elsewhere = resource.view_of or resource.snippet_id
    is_nothing = resource.external or resource.pending_replacement or is_provider(resource.type)
    return resource.custom and not (is_declared_elsewhere or is_nothing)


class DeleteCheck:
    """Finds an `up`'s unplanned deletes, by comparing its plan with the stack's state from before it."""

    def __init__(
        self, plan: Plan, recording: Recording, state: Iterable[Resource], is_targeted: Callable[[str], bool]
    ) -> None:
        new_urns = {each.old_urn or each.urn: each.urn for each in plan.all_resources}
        going = [each for each in plan.resources if each.op in ("delete", "forget", "replace")]
        going_ids = {(each.urn, each.id) for each in going}
        self._replaced = {local_name(each.urn) for each in going if each.op == "replace"}
        self._old_copies: list[Resource] = []
        # By local name, the resources that the program has to register, or else they are deleted.
        self.needed: dict[str, Resource] = {}
        leaving = {each.urn for each in going if each.op != "replace" and not each.old_copy}
        created = {each.urn for each in plan.resources if each.op == "create"}
        for each in filter(_owns_object, state):
            urn = new_urns.get(each.urn, each.urn)
            was_refreshed = (each.urn, each.id) in recording.refreshed
            if not (is_targeted(each.urn) or is_targeted(urn)):
                continue
            if each.delete:
                if not (was_refreshed or {(each.urn, each.id), (urn, each.id)} & going_ids):
                    self._old_copies.append(each)
            # The state may still hold what a refresh finds gone, and the plan then creates or doesn't name.
            elif each.urn not in leaving and not (
                was_refreshed and (each.urn not in new_urns or urn in created)
            ):
                self.needed[local_name(urn)] = each

    def left_out(self, registered: Collection[str]) -> Iterator[Stop]:
        """Yield the unplanned deletes, given the local names of all that the program registered or read."""
        for each in self._old_copies:
            yield Stop("delete old copy", name_in(each.urn))
        for key in sorted(self.needed.keys() - registered):
            yield Stop("delete", name_in(self.needed[key].urn))

    def must_stay(self) -> set[str]:
        """Return the local names of the `needed` resources that the plan doesn't replace."""
        return self.needed.keys() - self._replaced

    def shown_by(self, key: str, step: EngineStep) -> Stop | None:
        """Return the unplanned delete that follows from the first step of a resource that must stay."""
        name = name_in(self.needed[key].urn)
        if step.op in _REPLACING:
            return Stop("delete replaced", name)
        return None if step.old and step.old.urn == self.needed[key].urn else Stop("delete", name)
