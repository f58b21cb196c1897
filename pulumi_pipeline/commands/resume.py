"""The command that finishes a failed deploy. It never reaches further than the one that failed."""

from collections.abc import Collection, Iterator

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.model.ids import literal_pattern
from pulumi_pipeline.model.report import Report, StepReport
from pulumi_pipeline.model.wording import command

_MOST_STEPS_NAMED = 6


def resume_advice(call: Call, python_steps: Collection[str], report: Report) -> Iterator[str]:
    options = call.options
    if options.target:
        yield "Once it is mended, run the same command again."
        return
    kept = ["--approved", options.approved] if options.approved else []
    kept += ["--scopes-dir", options.scopes_dir] if options.scopes_dir else []
    flags = ["--exclusive"] * options.exclusive + kept
    left = [step for step in report.steps if step.status != "ok" or not step.applied]
    # No history records a Python step, or a hook, so --pending can't know that one is left.
    unrecorded = [step for step in left if step.id in python_steps or _failed_in_its_hook(step)]
    if len(left) <= _MOST_STEPS_NAMED or options.changed or options.since or options.approved:
        flags += ["--pending"] * (not unrecorded)
        yield f"To take up what is left: {command('deploy', (step.id for step in left), *flags)}"
        return
    for step in unrecorded:
        if step.status == "failed":
            again = command("deploy", [step.id], "--exclusive", *kept)
            yield f"Once it is mended, run {step.id} again: {again}"
    patterns = [f"{literal_pattern(call.scope)}/*"] if call.scope else options.step
    flags += [word for name in options.stack for word in ("--stack", name)]
    flags += [word for pattern in patterns for word in ("--step", pattern)]
    flags += ["--upstream"] * options.upstream + ["--downstream"] * options.downstream
    yield f"To take up what is left: {command('deploy', (), '--pending', *flags)}"


def _failed_in_its_hook(step: StepReport) -> bool:
    """Only a hook comes after `settled`."""
    return step.status == "failed" and any(gate.name == "settled" for gate in step.gates)
