"""What a worker does for a step in each state. It takes a frozen order, and returns a frozen result."""

import traceback
from collections.abc import Callable

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.cutover import phases as cutover
from pulumi_pipeline.cutover import rule
from pulumi_pipeline.cutover.outsiders import has_only_to_wait
from pulumi_pipeline.engine.board import report_of
from pulumi_pipeline.gates.approved import describe_extra_changes
from pulumi_pipeline.gates.registry import Gates
from pulumi_pipeline.model.errors import PipelineError, StepFailed
from pulumi_pipeline.model.generated_names import renamed, renamed_changes, renames
from pulumi_pipeline.model.listener import CHECKING
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import StepReport
from pulumi_pipeline.rollout import waves
from pulumi_pipeline.rollout.deletes import still_unproven, why_delayed
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Applied, Planned, Result, Snapshot, StepRun, failure
from pulumi_pipeline.system.debug_log import ignoring

_MOST_REPLANS = 5


class Order(Struct, frozen=True):
    """All that a worker is given for one piece of work on one step."""

    step: StepRun
    run: Snapshot
    gates: Gates
    context: RunContext


Work = Callable[[Order], Result]


def admit(order: Order) -> Result:
    """Decide whether the run may plan a step. An optional one first needs a cause from a producer."""
    step, run = order.step, order.run
    if step.optional:
        producers = run.producers(step.id)
        if unplanned := frozenset(each.id for each in producers if not each.is_planned):
            return Result("optional", waits_for=unplanned)
        declared = run.graph.declared_producers(step.id)
        needed = (each for each in producers if each.state != "unneeded")
        has_cause = any(
            each.id in declared or not each.plan or each.plan.output_changes.names for each in needed
        )
        if not (has_cause or cutover.was_left_behind(order.context, step, run)):
            return Result("unneeded", "The outputs that it reads don't change.")
    if not step.runner.has_action:
        return Result("queued")
    return order.gates.ask(step, run, Result("queued"), "admission")


def plan(order: Order) -> Result:
    """Have the step's runner plan it, and note when the step began if the run only plans."""
    started = None if order.context.request.mutates or order.step.started else order.context.now()
    result = order.step.runner.plan(order.step, order.run)
    has_worked = order.step.runner.place.clock.elapsed > 0
    return replace(result, started=started) if has_worked else result


def judge(order: Order) -> Result:
    """Ask the gates about a step's plan. A step that has failed gets their verdicts, and stays failed."""
    step = order.step
    return _with_verdicts(order, Result(step.state, step.reason, step.error))


def _with_verdicts(order: Order, result: Result) -> Result:
    """Apply the rule for deletes to a new plan, and then ask the gates about it."""
    step, run, context = order.step.after(result), order.run, order.context
    if result.state == "planned" and context.request.action in ("diff", "deploy", "destroy"):
        result = replace(result, ruling=rule.ruling(context, step, run))
    return order.gates.ask(order.step.after(result), run, result, "plan")


def prepare(order: Order) -> Result:
    """Let a new step prepare before any apply, and ask the gates again if that changed its plan."""
    step = order.step
    planned = step.runner.prepare(step, order.run)
    result = Result(step.state, step.reason, planned=planned)
    return _with_verdicts(order, result) if planned else result


def check(order: Order) -> Result:
    """Decide whether a step whose producers have ended goes ahead, is skipped or waits.

    The gates are asked again, since other people may have acted since the plan.
    """
    step, run = order.step, order.run
    may_get_cause = step.state != "unneeded" and waves.waiting_producers(step, run)
    if step.optional and not (step.runner.has_action and (may_get_cause or _has_cause_to_run(order))):
        return Result("skipped", "The outputs that it reads didn't change.", planned=Planned())
    if step.runner.only_deletes and step.state == "planned" and not step.replans:
        return Result("awaiting", "It is removed once the other steps have been applied.")
    with order.context.phase(step.id, CHECKING):
        if step.state == "unneeded":
            # Its producers did more than their plans showed, so no gate has seen it yet.
            result = order.gates.ask(step, run, Result("stale"), "run", "admission", "apply")
        else:
            result = Result("ready" if step.state == "planned" else "stale")
            result = order.gates.ask(step, run, result, "apply")
        if result.state in ("ready", "stale") and (why := waves.why_waiting(order.context, step, run)):
            return replace(result, state="waiting", reason=why)
        return result


def _has_cause_to_run(order: Order) -> bool:
    """Tell whether a producer gives an optional step cause to run, by this run's apply or an earlier one."""
    step, run = order.step, order.run
    declared = run.graph.declared_producers(step.id)
    has_changed = any(
        each.id in declared or each.applied.plan.output_changes.names
        for each in run.producers(step.id)
        if each.applied
    )
    return has_changed or cutover.is_awaited(step, run) or cutover.was_left_behind(order.context, step, run)


def apply(order: Order) -> Result:
    """Apply a step that has passed every gate and question, unless its plan has gone stale."""
    step, context = order.step, order.context
    with context.phase(step.id, CHECKING):
        if step.runner.is_stale(step, order.run):
            return Result("stale")
        if has_only_to_wait(context, step, order.run):
            return Result("awaiting", cutover.why_waiting(step.ruling.waits_for))
    context.interrupt.check()
    started = context.now()
    if step.planned.is_up_to_date:
        return _without_apply(order)
    return replace(step.runner.apply(step, order.run), started=started)


def _without_apply(order: Order) -> Result:
    """Pass an up-to-date step on to its hooks. If it needs an apply after all, send it back to the queue.

    A step that some deletes wait for is always applied, since the rule for deletes wants that as evidence.
    """
    step, run = order.step, order.run
    with order.context.phase(step.id, CHECKING):
        if cutover.is_awaited(step, run) or not step.runner.is_still_up_to_date(step, run):
            planned = replace(step.planned, is_up_to_date=False)
            return Result("planned", planned=planned, waits_for=frozenset())
    outputs = step.plan.outputs if step.plan else {}
    applied = Applied(Plan((), outputs, outputs), needed_no_up=True)
    return Result("applied", applied=applied, started=order.context.now())


def preview_early(order: Order) -> Result:
    """Let a step that is sure to be planned again make that preview now. The loop records no result."""
    order.step.runner.preview_early(order.step, order.run)
    return Result(order.step.state)


def replan(order: Order) -> Result:
    """Plan and gate a stale step again, and ask the user if it now does more than was shown."""
    step, run, context = order.step, order.run, order.context
    if step.replans >= _MOST_REPLANS:
        raise StepFailed(
            f"It was planned {step.replans + 1} times, and each time its files, its state or the outputs "
            "that it reads had changed again before it could be applied.",
            "Find what keeps changing them, and try again once that has stopped.",
        )
    result = step.runner.replan(step, run)
    if result.state == "deferred":
        return result
    result = _with_verdicts(order, result)
    if result.state == "planned" and step.planned.is_up_to_date:
        # It was handed out with no turn in its lane, and its new plan may need one.
        result = replace(result, waits_for=frozenset())
    now = replace(step.after(result), applied=None)
    waits_for, unproven = now.ruling.waits_for, now.ruling.unproven
    if result.state == "planned" and step.applied and step.applied.delays_deletes and (waits_for or unproven):
        return replace(result, state="awaiting", reason=why_delayed(waits_for, unproven))
    if result.state != "planned" or not any(
        describe_extra_changes(_earlier_plan_with_real_names(step, run), now.report())
    ):
        return result
    listener, question = context.listener, f"{step.id} now does more than its plan showed. Apply it?"
    listener.planned(report_of(context, [now], run.graph))
    if listener.attended and not context.request.yes and not listener.confirm(question, ("y", "yes")):
        return replace(result, state="declined", reason="Its new plan was declined.", waits_for=None)
    return result


def _earlier_plan_with_real_names(step: StepRun, run: Snapshot) -> StepReport:
    """Return a step's earlier plan, with the generated names that its resources really got."""
    names: dict[str, str] = {}
    for each in (step, *run.producers(step.id)):
        if each.applied and (plan := (each.shown or each.planned).plan):
            names |= renames(plan.resources, each.applied.plan.resources)
    report = step.plan_report()
    outputs = replace(report.outputs, values=renamed(report.outputs.values, names))
    return replace(report, resources=renamed_changes(report.resources, names), outputs=outputs)


def verify(order: Order) -> Result:
    """Ask the gates about an applied step. It goes on to its hooks even if one refuses."""
    return replace(order.gates.ask(order.step, order.run, Result("verified"), "applied"), state="verified")


def finish(order: Order) -> Result:
    """Call an applied step's hooks, and end it, or leave it waiting if its deletes are delayed."""
    step = order.step
    step.runner.finish(step)
    if step.applied and step.applied.delays_deletes and not step.is_refused:
        unproven = still_unproven(order.context, step)
        return Result("awaiting", why_delayed(step.ruling.waits_for, unproven))
    return Result("refused" if step.is_refused else "done")


def resume(order: Order) -> Result:
    """Start the second phase of a cutover, once the run has finished with the consumers that it waits for.

    What is left is planned again, and the rule for deletes is asked about that plan.
    """
    step = order.step
    left, unproven = order.run.still_to_cut_over(step), still_unproven(order.context, step)
    if left or unproven or (step.applied and step.applied.times_delayed > 1):
        return Result("awaiting", why_delayed(left, unproven))
    return Result("stale")


def carry_out(work: Work, order: Order) -> Result:
    """Do one piece of work, and turn any exception into a failure of that step alone.

    An unexpected error must not cost the report of what the other steps did.
    """
    result = _result_of(work, order)
    if order.step.state == "failed":
        # Only its gates were asked. Whatever stopped those, its own error is the one to report.
        return replace(result, state="failed", reason=order.step.reason, error=order.step.error)
    return result


def _result_of(work: Work, order: Order) -> Result:
    try:
        return work(order)
    except PipelineError as error:
        return failure(error)
    except OSError as error:
        return failure(StepFailed(str(error)))
    except Exception as error:
        with (
            ignoring(OSError, doing="logging an internal error"),
            order.step.runner.place.log.open("a", encoding="utf-8", errors="replace") as log,
        ):
            log.writelines(traceback.format_exception(error))
        problem = f"Internal error: {type(error).__name__}: {error}"
        return failure(StepFailed(problem, "Please report it, with the log."))
