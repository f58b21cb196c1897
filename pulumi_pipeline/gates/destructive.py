"""The `destructive` gate refuses a delete or a replace in a protected stack, unless it was reviewed."""

from collections.abc import Iterable
from fnmatch import fnmatchcase

from pulumi_pipeline.gates.approved import comparable_with, unreviewed_changes
from pulumi_pipeline.gates.gate import Gate, Objection, Subject
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import ResourceChange
from pulumi_pipeline.model.wording import command
from pulumi_pipeline.steps.runner import StepRun


class Destructive(Gate):
    name = "destructive"
    actions = ("diff", "deploy", "destroy")
    moments = ("plan",)

    def check(self, subject: Subject) -> list[Objection] | None:
        step, destroys = subject.step, self.request.action == "destroy"
        if step.error:
            return None
        if not step.protected:
            return self._unforeseen(step) or None
        if step.plan is None:
            unseen = f"{step.id} is protected, and nothing shows what its destroy would delete."
            return [Objection(f"{unseen} If this is meant, pass: --allow destructive")] if destroys else None
        reviewed = self.context.reviewed.get(step.id)
        changes: Iterable[ResourceChange] = step.plan.resources
        if reviewed:
            changes = [
                change
                for change, _ in unreviewed_changes(reviewed.resources, comparable_with(reviewed, changes))
            ]
        review = "" if destroys or self.request.revert else "deploy a reviewed plan with --approved, or "
        advice = (
            f"{step.id} is protected, and a deleted resource's data doesn't come back. If this is meant, "
            f"{review}pass: --allow destructive"
        )
        return self._objections(step, changes, advice)

    def _unforeseen(self, step: StepRun) -> list[Objection]:
        """Object to deletes that the run's first plan didn't show, when there is nobody to ask.

        That plan may have been made against unknown outputs, or the step may have been deferred with none.
        """
        shown, can_ask = step.shown, self.context.listener.attended and not self.request.yes
        if can_ask or not (shown and step.plan):
            return []
        if shown.plan and not any(patch.unknown for patch in shown.basis.patches.values()):
            return []
        seen = {change.urn for change in (shown.plan or Plan()).resources if change.destructive}
        changes = [change for change in step.plan.resources if change.urn not in seen]
        diff = command("diff", [step.id], sandbox=self.request.sandbox)
        advice = (
            "The plan that this run began with couldn't show that, since its producers' outputs weren't "
            f"known. Now they are. Look at: {diff}, and deploy again."
        )
        return self._objections(step, changes, advice)

    def _objections(self, step: StepRun, changes: Iterable[ResourceChange], advice: str) -> list[Objection]:
        """Object to each destructive change, and end with the advice.

        A change passes if its type is in `replaceable_types`, or if it undoes what a failed run has just
        made.
        """
        replaceable = self.config.replaceable_types
        made = self.request.revert.made.get(step.id, ()) if self.request.revert else ()
        changes = (change for change in changes if change.urn not in made)
        found = [
            Objection(_describe(change))
            for change in changes
            if change.destructive and not any(fnmatchcase(change.type, glob) for glob in replaceable)
        ]
        return [*found, Objection(advice)] if found else []


def _describe(change: ResourceChange) -> str:
    """Say in a sentence what a destructive change would do to its resource."""
    resource = f"{change.name} ({change.type}) {'may' if change.possible else 'would'} be"
    if change.op == "unknown":
        return f"{change.name} ({change.type}): {change.reason}."
    if change.op == "delete":
        return f"{resource} deleted."
    forced = f" because of {', '.join(change.forced_by)}" if change.forced_by else ""
    if imported := change.options.get("import"):
        forced = f" by the imported {imported}"
    if change.retained:
        return f"{resource} replaced{forced}, and the old one left in the cloud."
    when = "before" if change.delete_first else "once"
    return f"{resource} replaced{forced}, and deleted {when} its replacement exists."
