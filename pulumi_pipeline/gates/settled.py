"""`settled`: after a deploy, the cloud holds what the program asked for."""

from collections.abc import Iterable, Iterator

from pulumi_pipeline.gates.gate import Gate, Subject
from pulumi_pipeline.gates.verdicts import Objection, cannot_check, warning
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.wording import command, some


class Settled(Gate):
    name = "settled"
    actions = ("deploy",)
    moments = ("applied",)

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        step = subject.step
        plan = step.runner.verify()
        return None if plan is None else objections(step.id, plan, step.protected)


def objections(step: str, plan: Plan | PipelineError, protected: bool) -> Iterator[Objection]:
    if isinstance(plan, PipelineError):
        yield cannot_check(
            f"{step} was applied, but the preview that checks it failed: {plan.message}", protected
        )
        return
    # A perpetual diff makes its resource's outputs unknown, and so whatever takes them might change.
    certain = [change for change in plan.resources if not change.possible]
    possible = [f"{change.op} {change.name}" for change in plan.resources if change.possible]
    unsettled = [f"{change.op} {change.name}" for change in certain if change.op != "update"]
    if unsettled:
        yield Objection(
            f"{step} was applied, yet a refreshed preview wants to {some(unsettled)}. The cloud doesn't hold "
            "what was asked for, or the program differs on each run, so the next deploy would do that "
            f"unasked. Look into it with: {command('drift', [step])}"
        )
    for change in certain:
        if change.op == "update":
            yield warning(
                f"{change.name} still wants to update {some(change.properties) or 'itself'} after the apply: "
                "a perpetual diff. Match the value that the cloud keeps, or list it in ignore_changes."
            )
    if possible:
        yield warning(f"The next deploy may also {some(possible)}, for a value that no preview knows.")
