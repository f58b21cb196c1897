"""The command that continues a run that stopped halfway. It never reaches further than that run did."""

from collections.abc import Collection, Iterator
from itertools import chain

from pulumi_pipeline.commands import options as o
from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.registry import WAIVING
from pulumi_pipeline.model.ids import literal_pattern
from pulumi_pipeline.model.report import Report, StepReport
from pulumi_pipeline.model.wording import command
from pulumi_pipeline.rollout.waves import TO_GO_ON

_MOST_STEPS_NAMED = 6
# Without these, the rest would be done differently, or refused.
_KEPT = (
    o.APPROVED,
    o.SCOPES_DIR,
    o.STEP_TIMEOUT,
    o.PARALLEL,
    *WAIVING,
    o.REFRESH,
    o.KEEP_GOING,
    o.REMOVE,
    o.WAIT,
)


def has_stopped_halfway(report: Report) -> bool:
    if any(note.startswith(TO_GO_ON) for note in report.notes):
        return False  # It only waits for a bake, and that note says how to go on.
    began = report.action in ("deploy", "revert", "refresh", "destroy") and any(
        step.applied for step in report.steps
    )
    # One that was applied, and is deferred, has deletes that wait for its consumers.
    return began and any(
        step.status in ("failed", "cancelled") or (step.applied and step.status == "deferred")
        for step in report.steps
    )


def resume_advice(call: Call, python_steps: Collection[str], report: Report) -> Iterator[str]:
    options, verb = call.options, call.verb
    left = [step for step in report.steps if not (step.no_action or _is_done(step))]
    are_few = len(left) <= _MOST_STEPS_NAMED
    kept = list(chain(*options.as_typed(*_KEPT)))
    # History doesn't show what is left of these.
    is_unrecorded = verb != "deploy" or options.refresh
    if options.sandbox and verb == "deploy" and are_few and not options.target:
        rest = command(verb, (step.id for step in left), "--exclusive", *kept, sandbox=options.sandbox)
        yield f"To continue: {rest}"
        return
    is_whole = options.target or options.sandbox or options.expired or verb == "revert"
    if is_whole or (is_unrecorded and not are_few):
        yield "To continue, run the same command again."
        return
    flags = ["--exclusive", *kept] if options.exclusive else kept
    # Nor does it record a Python step, or a hook, so --pending can't know that one is left.
    unrecorded = [step for step in left if step.id in python_steps or _failed_in_its_hook(step)]
    if are_few or options.changed or options.since or options.approved:
        flags = flags if unrecorded or is_unrecorded else [*flags, "--pending"]
        yield f"To continue: {command(verb, (step.id for step in left), *flags)}"
        return
    for step in unrecorded:
        if step.status == "failed":
            yield f"First run {step.id} again: {command(verb, [step.id], '--exclusive', *kept)}"
    patterns = [f"{literal_pattern(call.scope)}/*"] if call.scope else options.step
    steps = (("--step", pattern) for pattern in patterns)
    narrowing = chain(*options.as_typed(o.STACK), *steps, *options.as_typed(o.UPSTREAM, o.DOWNSTREAM))
    yield f"To continue: {command(verb, (), '--pending', *flags, *narrowing)}"


def _is_done(step: StepReport) -> bool:
    """Say whether a step was applied, or needed no `up`. One that was only planned has changes to make."""
    return step.status == "ok" and (step.applied or (step.previewed and not step.has_changes))


def _failed_in_its_hook(step: StepReport) -> bool:
    """Say whether a step failed in a hook, which is all that runs after the `settled` gate."""
    return step.status == "failed" and any(gate.name == "settled" for gate in step.gates)
