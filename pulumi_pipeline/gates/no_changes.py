"""The `no-changes` gate refuses any change under `--expect-no-changes`, even to outputs alone."""

from pulumi_pipeline.gates.gate import Gate, Objection, Subject, cannot_check
from pulumi_pipeline.model.wording import command, some


class NoChanges(Gate):
    name = "no-changes"
    actions = ("diff",)
    moments = ("plan",)
    waivable = False

    def check(self, subject: Subject) -> list[Objection] | None:
        if not (self.request.expect_no_changes and (subject.step.plan or subject.step.state == "deferred")):
            return None
        step, protected = subject.step.report(), subject.step.protected
        if step.status == "deferred":
            return [cannot_check(f"{step.id} couldn't be previewed, so it may have changes.", protected)]
        changes = [f"{change.op} {change.name}" for change in step.resources]
        changes += [f"output {name}" for name in step.outputs.names]
        deploy = command("deploy", [step.id], sandbox=self.request.sandbox)
        reason = (
            f"No changes were expected, but {step.id} has: {some(changes)}. What is deployed isn't what the "
            f"files say. Undo the change, or apply it: {deploy}"
        )
        return [Objection(reason)] if changes else []

    def only_warns(self, subject: Subject) -> bool:
        return False
