"""Plans and deploys a stack that may have old copies. Its apply edits the state, and is planned again."""

from msgspec.structs import replace

from pulumi_pipeline.cutover import old_copies
from pulumi_pipeline.cutover.old_copies import OldCopy
from pulumi_pipeline.deployed.identity import recorded_objects, same_object
from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import ResourceChange
from pulumi_pipeline.model.values import has_unknown
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.moves.rehearsal import Rehearsal
from pulumi_pipeline.pulumi_cli.event_types import name_in
from pulumi_pipeline.pulumi_cli.state.locks import unfinished_advice
from pulumi_pipeline.pulumi_cli.state.state_file import StateFile, read_state, save_states, write_state
from pulumi_pipeline.rollout.runner import VerifyingRunner
from pulumi_pipeline.steps.runner import Applied, Result, Snapshot, StepRun
from pulumi_pipeline.steps.stack.previews import Patches, Preview
from pulumi_pipeline.steps.stack.runner import located

# An interrupt waits this long for a write of the state that has begun.
WRITING_SECONDS = 120


class RestoringOperations(Rehearsal):
    def preview(self, patches: Patches | None = None, *, if_new: Patches | None = None) -> Preview:
        """Preview the stack as it will be once its old copies have been restored or dropped."""
        preview = super().preview(patches, if_new=if_new)
        if self.in_scratch or preview.error or not any(each.old_copy for each in preview.plan.resources):
            return preview
        dropped = self._twins_of_live(preview.plan)
        if not (dropped or any(change.op == "replace" for change in preview.plan.resources)):
            return preview
        state = read_state(self.stack, reveal=True)
        ids = old_copies.candidates(preview.plan, state)
        if (ids or dropped) and (unfinished := self._inventory.summary(self.stack).unfinished):
            # Writing the state would drop them, and deploying without the write would delete the old copy.
            raise StepFailed(
                f"An old copy of {some(map(name_in, [*ids, *dict(dropped)]))} may have to be kept, which "
                f"can't be done while operations are pending: {some(unfinished)}.",
                unfinished_advice(self.stack),
            )
        while ids or dropped:
            restored = [(urn, left[0]) for urn, left in ids.items()]
            trial = self._preview_against(old_copies.edited(state, restored, dropped), patches, restored)
            still = [each for each in trial.plan.resources if each.op == "replace" and each.urn in ids]
            if trial.error or not still:
                edits = (
                    *(old_copies.as_change("restore", copy, state) for copy in restored),
                    *(old_copies.as_change("forget", copy, state) for copy in dropped),
                )
                changes = old_copies.with_newer_named(trial.plan.resources, preview.plan, restored)
                return replace(trial, plan=replace(trial.plan, resources=(*edits, *changes)))
            # One that is replaced only because another still is keeps its turn.
            for change in [each for each in still if not has_unknown(each.values)] or still:
                ids[change.urn].pop(0)
            ids = {urn: left for urn, left in ids.items() if left}
        return preview

    def _twins_of_live(self, plan: Plan) -> list[OldCopy]:
        """Return the old copies that the plan deletes, and that are the same object as a live resource."""
        doomed = {(change.urn, change.id) for change in plan.resources if change.old_copy}
        objects = recorded_objects(self.stack, self._inventory.state(self.stack))
        live = [each for each in objects if not each.is_old_copy]
        return [
            (old.urn, old.id or "")
            for old in objects
            if old.is_old_copy
            and (old.urn, old.id) in doomed
            and any(same_object(old, each) for each in live)
        ]

    def _preview_against(self, state: StateFile, patches: Patches | None, restored: list[OldCopy]) -> Preview:
        try:
            self.rehearse(lambda: state)
        except StepFailed as error:
            names = some(name_in(urn) for urn, _ in restored) or "a resource"
            raise StepFailed(
                f"An old copy of {names} still stands, and a plain deploy might delete the one to keep. "
                f"{error.message}",
                "In an exported state, give `delete: true` to the record that should go, and import it.",
            ) from None
        try:
            with self.quietly():
                return super().preview(patches)
        finally:
            self.end_rehearsal()


class RestoringRunner(VerifyingRunner):
    _operations = RestoringOperations
    _pulumi: RestoringOperations

    @located
    def apply(self, step: StepRun, run: Snapshot) -> Result:
        assert step.plan is not None
        edits = tuple(filter(is_state_edit, step.plan.resources))
        if not edits:
            return super().apply(step, run)
        restored = [(each.urn, each.id or "") for each in edits if each.op == "restore"]
        dropped = [(each.urn, each.id or "") for each in edits if each.op == "forget"]
        with self._context.phase(step.id, "restoring old copies"):
            state = read_state(self._stack)
            standing = {(each["urn"], each.get("id")) for each in state.records if each.get("delete")}
            if not standing >= {*restored, *dropped} or self._was_updated_since(step.planned.basis):
                return Result("stale")
            note = f"Its state as it was before is in {save_states([state])}"
            try:
                with self._context.interrupt.postponed(WRITING_SECONDS):
                    write_state(old_copies.edited(state, restored, dropped))
            finally:
                self._inventory.forget(self._stack)
        outputs = step.plan.old_outputs
        applied = Applied(Plan(edits, outputs, outputs))
        return Result("stale", applied=applied, notes=(note,))


def is_state_edit(change: ResourceChange) -> bool:
    return change.op == "restore" or change.reason == old_copies.SAME_OBJECT
