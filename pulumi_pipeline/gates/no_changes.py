"""`no-changes`: under `--expect-no-changes`, the files and the deployed state agree."""

from collections.abc import Iterable, Iterator

from pulumi_pipeline.gates.gate import Gate, Subject
from pulumi_pipeline.gates.verdicts import Objection, cannot_check
from pulumi_pipeline.model.report import StepReport
from pulumi_pipeline.model.wording import command, some


class NoChanges(Gate):
    name = "no-changes"
    actions = ("diff",)
    moments = ("plan",)
    waivable = False

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        step = subject.step
        is_judged = self.request.expect_no_changes and (step.plan or step.state == "deferred")
        return objections(step.report(), step.protected) if is_judged else None

    def only_warns(self, subject: Subject) -> bool:
        return False


def objections(step: StepReport, protected: bool) -> Iterator[Objection]:
    if step.status == "deferred":
        yield cannot_check(f"{step.id} couldn't be previewed, so it may have changes.", protected)
    elif step.has_changes:
        changes = [f"{change.op} {change.name}" for change in step.resources]
        changes += [f"output {name}" for name in step.outputs.names]
        yield Objection(
            f"No changes were expected, but {step.id} has: {some(changes)}. What is deployed isn't what the "
            f"files say. Undo the change, or apply it: {command('deploy', [step.id])}"
        )
