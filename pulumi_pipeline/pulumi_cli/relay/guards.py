"""Chooses the resource options that keep Pulumi from an unplanned replace or early delete.

Pulumi refuses to replace a resource that names an import id, so one that is to stay gets its own id as its
import id. A resource whose `deleteBeforeReplace` is false is never deleted before the program has ended.
"""

from collections import defaultdict
from collections.abc import Iterable
from itertools import islice
from typing import Any

from msgspec import Struct

from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import ResourceChange
from pulumi_pipeline.model.values import Secret, Values, has_unknown, reveal, same
from pulumi_pipeline.pulumi_cli.event_types import is_provider, local_name, name_in
from pulumi_pipeline.pulumi_cli.operations.recording import Recording, Stop
from pulumi_pipeline.pulumi_cli.state.export import Resource, properties


class Guard(Struct, frozen=True):
    """The options to add to one registration."""

    import_id: str = ""
    creates_first: bool = False
    # What to report if Pulumi refuses a replace because of the import id.
    refusal: Stop | None = None


class StateChanged(Exception):
    """The state no longer has the object that the plan was made for."""


class Guards:
    """Chooses the guard of each resource in one `up`, from its plan and the stack's state.

    `state` must have been read under the stack's lock. Given an import id that is out of date, Pulumi would
    import that object.
    """

    def __init__(self, plan: Plan, recording: Recording, state: Iterable[Resource]) -> None:
        self._recording = recording
        self._planned = {local_name(each.urn): each for each in plan.all_resources}
        self._replaces = {local_name(each.urn): each for each in plan.resources if each.op == "replace"}
        new_urns = {each.old_urn: each.urn for each in plan.all_resources}
        live = [each for each in state if each.custom and not (each.external or each.delete)]
        self._keys = {each.urn: local_name(new_urns.get(each.urn, each.urn)) for each in live}
        self._live = {self._keys[each.urn]: each for each in live}
        self._dependents: dict[str, set[str]] = defaultdict(set)
        for each in live:
            provider = each.provider.rpartition("::")[0]
            for urn in (*(each.dependencies or ()), *(each.replace_with or ()), each.deleted_with, provider):
                if urn in self._keys:
                    self._dependents[self._keys[urn]].add(self._keys[each.urn])

    def guard_for(self, key: str, inputs: Values, *, imports: bool, has_aliases: bool) -> Guard:
        """Return the guard of a custom resource. `imports` says that it has an import id already."""
        planned, deployed, replace = self._planned.get(key), self._live.get(key), self._replaces.get(key)
        if self._deletes_first(key) or (deployed and deployed.pending_replacement):
            return Guard()
        is_staying = planned is not None and planned.op in ("same", "update") and bool(planned.id)
        if imports or (planned and is_provider(planned.type)):
            return Guard(creates_first=deployed is not None)
        if deployed is None:
            if is_staying:
                raise StateChanged
            # An alias that the plan didn't have may claim any resource in the state.
            return Guard(creates_first=has_aliases and planned is None)
        if planned and planned.op != "delete" and planned.id != deployed.id:
            if is_staying and (deployed.urn, deployed.id) not in self._recording.refreshed:
                raise StateChanged
            # A refresh finds the object gone, or under another id.
            return Guard(creates_first=True)
        registered = self._recording.registrations.get(key)
        previewed = registered.inputs if registered else planned.inputs if planned else {}
        name, import_id = name_in(deployed.urn), deployed.import_id or deployed.id
        if replace:
            if _has_generated_name(replace) or not _keeps_old(previewed, inputs, properties(deployed.inputs)):
                return Guard(creates_first=True)
            # Providers delete first where the name stays, and the preview couldn't tell them that it would.
            return Guard(import_id, True, Stop("replace in doubt", name))
        if import_id != deployed.id and not (registered and _differs(previewed, inputs)):
            # Giving none clears the stored one, which would make a later import delete this object.
            return Guard(creates_first=True)
        return Guard(import_id, True, Stop("replace", name))

    def must_precede(self, key: str) -> list[str]:
        """Return the resources that Pulumi must have dealt with before it starts this delete-first replace.

        It also deletes each dependent in the state that the program hasn't registered yet. One that no
        longer depends on this resource may have escaped that in the preview only by coming first.
        """
        if not self._deletes_first(key):
            return []
        found, to_visit = set[str](), [key]
        while to_visit:
            dependents = self._dependents[to_visit.pop()] - found
            found |= dependents
            to_visit += filter(self._deletes_first, dependents)
        earlier = islice(self._recording.registrations, self._recording.asked_before_answer.get(key, 0))
        return [each for each in earlier if each in found and not self._deletes_first(each)]

    def _deletes_first(self, key: str) -> bool:
        return key in self._replaces and self._replaces[key].delete_first


def _has_generated_name(change: ResourceChange) -> bool:
    """Tell whether the provider made up the new object's name, which then can't be the old one's."""
    return any(text.lower().startswith(change.name.lower()) for text in change.generated.values())


def _differs(previewed: Any, now: Any) -> bool:
    """Tell whether a value was unknown in the preview, or is another one now."""
    return has_unknown(previewed) or not same(reveal(previewed), reveal(now))


def _keeps_old(previewed: Any, now: Any, old: Any) -> bool:
    """Tell whether a value that was unknown or different in the preview now equals the state's.

    A secret in the state can't be compared, so it counts as equal.
    """
    previewed, now = reveal(previewed), reveal(now)
    if now is None or old is None or not _differs(previewed, now):
        return False
    if isinstance(old, Secret):
        return True
    if isinstance(now, list) and isinstance(old, list):
        now, old = dict(enumerate(now)), dict(enumerate(old))
        previewed = dict(enumerate(previewed)) if isinstance(previewed, list) else previewed
    if isinstance(now, dict) and isinstance(old, dict):
        before = previewed if isinstance(previewed, dict) else {}
        return any(_keeps_old(before.get(key), item, old.get(key)) for key, item in now.items())
    return same(now, old)
