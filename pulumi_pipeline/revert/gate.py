"""`revert`: go back only to committed files that the stack has applied, and not across a move.

With `--revert-on-failure` nobody sees the plan, so it also refuses to lose what the run didn't make.
"""

from collections.abc import Collection, Iterator

from pulumi_pipeline.gates.gate import Gate, Objection, Subject
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.pulumi_cli.event_types import short_name
from pulumi_pipeline.steps.runner import StepRun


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
        return [
            *_across_a_move(step.id, step.plan or Plan(), revert.moved.get(step.id, ())),
            *_lost_unasked(step, revert.stood.get(step.id, ())),
        ]


def _lost_unasked(step: StepRun, stood: Collection[tuple[str, str]]) -> Iterator[Objection]:
    """Object to replacing these objects, or deleting them at once. `rollout/deletes.py` delays the rest."""
    for change in step.plan.resources if step.plan else ():
        waits = change.op == "delete" and change.delete_can_wait and step.planned.can_delay_deletes
        is_lost = change.destructive and not (change.possible or change.retained or waits)
        if is_lost and (change.urn, change.id) in stood:
            yield Objection(
                f"Going back would {'delete' if change.op == 'delete' else 'replace'} {change.name} "
                f"({change.type}) in {step.id}. The failed run didn't make it, and it may hold data, so "
                "that is left to a revert whose plan you have read."
            )


def _across_a_move(step: str, plan: Plan, moved: Collection[str]) -> Iterator[Objection]:
    """Object to creating or deleting what has moved, since the old programs know nothing of the move."""
    for change in plan.resources:
        if change.op in ("create", "delete") and short_name(change.urn) in moved:
            yield Objection(
                f"{change.name} ({change.type}) has been moved between stacks since, so the old program of "
                f"{step} would {'delete it' if change.op == 'delete' else 'create a second one'}. To go "
                "back, revert the commit in git, swap `from` and `to` under `moved`, and deploy."
            )
