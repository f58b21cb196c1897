"""The command that continues a run that stopped halfway. It never reaches further than that run did."""

from collections.abc import Collection, Iterator

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.options import Options
from pulumi_pipeline.model.ids import literal_pattern
from pulumi_pipeline.model.report import Report, StepReport
from pulumi_pipeline.model.wording import command

_MOST_STEPS_NAMED = 6


def has_stopped_halfway(report: Report) -> bool:
    began = report.action in ("deploy", "refresh", "destroy") and any(step.applied for step in report.steps)
    # One that was applied, and is deferred, has deletes that wait for its consumers.
    return began and any(
        step.status in ("failed", "cancelled") or (step.applied and step.status == "deferred")
        for step in report.steps
    )


def resume_advice(call: Call, python_steps: Collection[str], report: Report) -> Iterator[str]:
    options, verb = call.options, call.verb
    left = [step for step in report.steps if not step.no_action and (step.status != "ok" or not step.applied)]
    are_few = len(left) <= _MOST_STEPS_NAMED
    # History doesn't show what is left of these.
    is_unrecorded = verb != "deploy" or options.refresh
    if options.sandbox and verb == "deploy" and are_few and not options.target:
        flags = ["--exclusive", *_kept_flags(options), "--sandbox", options.sandbox]
        yield f"To continue: {command(verb, (step.id for step in left), *flags)}"
        return
    if options.target or options.sandbox or options.expired or (is_unrecorded and not are_few):
        yield "To continue, run the same command again."
        return
    kept = _kept_flags(options)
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
    narrowing = [word for name in options.stack for word in ("--stack", name)]
    narrowing += [word for pattern in patterns for word in ("--step", pattern)]
    narrowing += _given({"--upstream": options.upstream, "--downstream": options.downstream})
    yield f"To continue: {command(verb, (), '--pending', *flags, *narrowing)}"


def _kept_flags(options: Options) -> list[str]:
    """Without these, the rest would be done differently, or refused."""
    values = [
        ("--approved", options.approved),
        ("--scopes-dir", options.scopes_dir),
        ("--step-timeout", options.step_timeout),
        ("--parallel", options.parallel),
        *(("--allow", gate) for gate in options.allow),
    ]
    switches = {
        "--allow-stale-checkout": options.allow_stale_checkout,
        "--allow-stale-inputs": options.allow_stale_inputs,
        "--refresh": options.refresh,
        "--keep-going": options.keep_going,
        "--remove": options.remove,
    }
    return [*(word for flag, value in values if value for word in (flag, value)), *_given(switches)]


def _given(switches: dict[str, bool]) -> list[str]:
    return [flag for flag, is_given in switches.items() if is_given]


def _failed_in_its_hook(step: StepReport) -> bool:
    """Only a hook comes after `settled`."""
    return step.status == "failed" and any(gate.name == "settled" for gate in step.gates)
