"""Makes a step's report say that it is of a sandbox's copy."""

import re
from functools import partial

from msgspec.structs import replace

from pulumi_pipeline.model.report import Report, StepReport
from pulumi_pipeline.pipeline.pipeline import Pipeline

# A command to copy always ends its line.
_ADVICE = re.compile(r"\bpulumi-pipeline (diff|deploy|destroy) --step .*$", re.MULTILINE)


def labelled(report: Report, pipeline: Pipeline, sandbox: str | None) -> Report:
    """`sandbox` is None for a run over several."""
    steps = tuple(_step(step, pipeline) for step in report.steps)
    notes = tuple(_advice(sandbox, note) for note in report.notes) if sandbox else report.notes
    return replace(report, steps=steps, notes=notes)


def _step(step: StepReport, pipeline: Pipeline) -> StepReport:
    copy = pipeline.stacks[step.id].sandbox
    assert copy
    advice = partial(_advice, copy.record.sandbox)
    return replace(
        step,
        sandbox=copy.record.sandbox,
        error=step.error and advice(step.error),
        notes=tuple(map(advice, step.notes)),
        gates=tuple(replace(gate, reasons=tuple(map(advice, gate.reasons))) for gate in step.gates),
    )


def _advice(sandbox: str, text: str) -> str:
    """A command that names the step would act on its base."""

    def for_the_copy(found: re.Match[str]) -> str:
        command = "pulumi-pipeline destroy" if found[1] == "destroy" else found[0].replace(" --pending", "")
        return command if " --sandbox " in command else f"{command} --sandbox {sandbox}"

    return _ADVICE.sub(for_the_copy, text)
