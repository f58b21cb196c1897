"""The `lost-creates` gate refuses to create what an earlier, failed create may already have made."""

from collections.abc import Iterable, Iterator

from pulumi_pipeline.gates.gate import Gate, Objection, Subject, cannot_check
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.history import Update
from pulumi_pipeline.pulumi_cli.event_types import short_name
from pulumi_pipeline.pulumi_cli.names import by_hand
from pulumi_pipeline.pulumi_cli.state.export import Deployment, export
from pulumi_pipeline.steps.stack.lost_creates import HOW_TO_IMPORT, described, recorded_lost_creates

# One page of history, which a deploy reads anyway.
_ENTRIES_REMEMBERED = 25


class LostCreates(Gate):
    name = "lost-creates"
    actions = ("deploy",)
    moments = ("plan",)
    only_stacks = True

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        step, inventory = subject.step, self.context.deployed.inventory
        stack, plan = self.pipeline.stacks[step.id], step.plan
        # Any create of the same type counts, since the resource may have been renamed meanwhile.
        types = {each.type for each in plan.resources if each.op in ("create", "replace")} if plan else ()
        if plan is None or not types or step.planned.new_stack_in:
            return None
        found = attempt(
            lambda: (
                (export(stack) or Deployment()).pending_creates,
                recorded_lost_creates(_since_last_resolved(inventory.history(stack))),
            )
        )
        if isinstance(found, PipelineError):
            reason = f"Whether {step.id} has an unfinished create can't be told: {found.message}"
            return [cannot_check(reason, step.protected)]
        existing = {
            short_name(each.urn) for each in plan.all_resources if each.op in ("same", "update", "import")
        }
        # A replacement that was lost is imported in the old object's place.
        existing |= {short_name(each.urn) for each in plan.resources if each.options.get("import")}
        ways_out = (
            (map(short_name, found[0]), f"run: {by_hand(stack, 'refresh', '--clear-pending-creates')}"),
            (found[1], "pass: --allow lost-creates"),
        )
        return [
            Objection(
                f"{step.id} could make a second {described(names)}: an earlier create got no clear "
                f"answer, so it may exist in the cloud. {HOW_TO_IMPORT} Once none exists, {way_out}"
            )
            for lost, way_out in ways_out
            if (names := sorted(each for each in set(lost) - existing if each.partition("::")[0] in types))
        ]


def _since_last_resolved(history: Iterable[Update]) -> Iterator[Update]:
    """Yield the history, less our recent deploys that neither imported anything nor waived this gate.

    A successful update ends the search for lost creates. But one that only left the resource out, as after a
    revert, says nothing of whether its object exists.
    """
    for number, update in enumerate(history):
        run = update.run if update.kind == "update" else None
        if run and LostCreates.name in run.waived and (update.result == "succeeded" or update.is_mid_cutover):
            return
        if run is None or number >= _ENTRIES_REMEMBERED or any("import" in op for op in update.counts):
            yield update
