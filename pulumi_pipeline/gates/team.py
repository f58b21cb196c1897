"""Runs a gate that a team wrote in `tasks.py`, as one of ours."""

from collections.abc import Iterable, Iterator

from pulumi_pipeline.extensions import team_gate
from pulumi_pipeline.extensions.context import call_under_clock
from pulumi_pipeline.gates.gate import Gate, Objection, Subject, cannot_check
from pulumi_pipeline.model.errors import attempt
from pulumi_pipeline.model.ids import StepId
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import STACK_TYPE
from pulumi_pipeline.model.values import Values, shown
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.python.calls import step_context

_PLAN_ACTIONS: dict[str, team_gate.PlanAction] = {"revert": "revert"}


class Team(Gate):
    actions = ("diff", "deploy", "destroy")
    # It is asked again before the apply, since it may go by the time of day.
    moments = ("plan", "apply")

    def __init__(self, context: RunContext, defined: team_gate.TeamGate) -> None:
        super().__init__(context)
        self.name = defined.name
        self._defined = defined

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        step = subject.step
        if step.state != "planned":
            return None
        action = (
            "destroy" if self.context.destroys(step.id) else _PLAN_ACTIONS.get(self.request.verb, "deploy")
        )
        plan = team_gate.Plan(StepId(step.id), tuple(_resources(step.plan or Plan())), action)
        called = step_context(self.context, step.id, step.runner.place, "diff")
        found: list[Objection] = []

        def gather() -> None:
            """Collect the reasons one by one, so that those given before an exception still refuse."""
            for reason in team_gate.reasons_of(self._defined, plan):
                found.append(Objection(reason))

        with step.runner.place.clock.ticking():
            error = attempt(lambda: call_under_clock(called, gather))
        if found and self.request.mutates:
            found.append(Objection(f"If this is meant, pass: --allow {self.name}"))
        if error:
            found.append(cannot_check(f"It couldn't check {step.id}: {error.message}", step.protected))
        return found


def _resources(plan: Plan) -> Iterator[team_gate.Resource]:
    """Yield the plan's resources as a gate sees them: first those that change, then the rest.

    They are copies, so that a gate can't alter the plan. A change with no declared resource behind it, such
    as a Python step's, gives its own values as the inputs.
    """
    declared = {each.urn: each for each in plan.all_resources}
    for change in plan.resources:
        if change.type == STACK_TYPE:
            continue
        has_inputs = change.op not in ("delete", "forget")
        known = declared.get(change.urn) if has_inputs else None
        inputs = _inputs(known.inputs if known else change.values)
        before = _inputs(change.before)
        yield team_gate.Resource(change.op, change.type, change.name, inputs, change.urn, before)
    # A resource stays when only the old copy of an earlier replace goes.
    changed = {change.urn for change in plan.resources if not change.old_copy}
    old_copies = {change.urn for change in plan.resources} - changed
    for each in declared.values():
        is_declared = each.op not in ("delete", "forget") or each.urn in old_copies
        if is_declared and each.type != STACK_TYPE and each.urn not in changed:
            yield team_gate.Resource("same", each.type, each.name, _inputs(each.inputs), each.urn)


def _inputs(values: Values) -> Values:
    """Copy a resource's inputs with their secrets masked, and without the provider's bookkeeping."""
    return {name: shown(value) for name, value in values.items() if not name.startswith("__")}
