"""`revert`: go back only to committed files that the stack has applied, and not across a move."""

from collections.abc import Collection, Iterator

from pulumi_pipeline.gates.gate import Gate, Objection, Subject
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.pulumi_cli.event_types import short_name


class Reverts(Gate):
    name = "revert"
    actions = ("deploy",)
    moments = ("admission", "plan")
    waivable = False

    def check(self, subject: Subject) -> list[Objection] | None:
        revert, step = self.request.revert, subject.step
        if revert is None:
            return None
        if reason := revert.refusals.get(step.id):
            return [Objection(reason)]
        return list(_across_a_move(step.id, step.plan or Plan(), revert.moved.get(step.id, ())))


def _across_a_move(step: str, plan: Plan, moved: Collection[str]) -> Iterator[Objection]:
    """The old programs know nothing of a move, so one would delete the object and the other make a second."""
    for change in plan.resources:
        if change.op in ("create", "delete") and short_name(change.urn) in moved:
            yield Objection(
                f"{change.name} ({change.type}) has been moved between stacks since, so the old program of "
                f"{step} would {'delete it' if change.op == 'delete' else 'create a second one'}. To go "
                "back, revert the commit in git, swap `from` and `to` under `moved`, and deploy."
            )
