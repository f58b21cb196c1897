"""The `bound` gate refuses a step that can't be bound to its plan, or that keeps going beyond it."""

from collections.abc import Iterable

from pulumi_pipeline.gates.gate import Gate, Objection, Subject, cannot_check


class Bound(Gate):
    name = "bound"
    actions = ("deploy", "destroy")
    moments = ("plan",)

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        step = subject.step
        if step.applied and step.applied.keeps_exceeding_plan:
            is_reviewed = self.request.approved is not None
            way_out = "" if is_reviewed else " To let it do whatever it does, pass: --allow bound"
            cause = "Its program or provider acts differently in an `up`. Make the two agree."
            if self.request.action == "destroy":
                cause = "Something keeps adding to its state. Stop that first."
            reason = (
                f"{step.id} was stopped again as it was about to {step.applied.stops[-1]}, which no preview "
                f"shows. {cause}{way_out}"
            )
            return [Objection(reason, waivable=not is_reviewed)]
        if problem := step.planned.unbound:
            way_out = " If that is acceptable, pass: --allow bound" if step.protected else ""
            reason = (
                f"The apply of {step.id} can't be bound to this plan, since {problem}. It could delete or "
                f"replace what the plan doesn't show.{way_out}"
            )
            return [cannot_check(reason, step.protected)]
        return [] if step.planned.recording else None
