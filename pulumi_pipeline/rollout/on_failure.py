"""`--revert-on-failure`: takes back what a deploy applied, once one of its steps or checks has failed."""

from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.listener import Listener
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.report import Report, StepReport
from pulumi_pipeline.model.request import Request
from pulumi_pipeline.model.wording import command, some
from pulumi_pipeline.revert.run import revert_run
from pulumi_pipeline.workspace.pipeline import Pipeline

# The gates that are asked after an apply, and what a refusal by each says of the step.
_AFTER_AN_APPLY = {"verified": "didn't pass its check", "settled": "didn't settle"}


def is_called_for(request: Request, report: Report) -> bool:
    """Tell whether to revert. An interrupt isn't a failure: the person has asked for everything to stop."""
    return (
        request.revert_on_failure
        and not (request.revert or report.interrupted)
        and any(step.applied for step in report.steps)
        and any(map(_what_broke, report.steps))
    )


def taken_back(pipeline: Pipeline, request: Request, report: Report, listener: Listener) -> Report:
    """Revert the run with no further question, and return its report with the outcome added.

    The deploy's exit status stands, and the last note says what broke and what was put back.
    """
    broke = some(filter(None, map(_what_broke, report.steps)))
    by_hand = command("revert", (), "--run", report.run or "")
    try:
        reverted = revert_run(pipeline, replace(request, yes=True, wait=False), report, listener)
    except PipelineError as error:
        return _noted(report, f"{broke}, and nothing could be put back: {error}")
    if reverted is None:
        return _noted(report, f"{broke}. It applied only Python steps or removals, which can't be reverted.")
    changed = {step.id for step in report.steps if step.applied}
    ended = (step.id for step in reverted.steps if step.applied and step.status in ("ok", "deferred"))
    back = [step for step in ended if step in changed]
    spared = {step.id for step in reverted.steps if step.status in ("ok", "skipped")} if reverted.ok else ()
    left = [step.id for step in report.steps if step.id in changed - {*back, *spared}]
    said = [f"{broke}.", f"Put back: {some(back, 20)}." if back else "Nothing was put back."]
    if left:
        said.append(f"Not put back: {some(left, 20)}.")
    if not reverted.ok or any(step.status == "deferred" for step in reverted.steps):
        said.append(f"To finish the revert, run: {by_hand}")
    return replace(_noted(report, " ".join(said)), reverted=reverted)


def _noted(report: Report, note: str) -> Report:
    return replace(report, notes=(*report.notes, redact(note)))


def _what_broke(step: StepReport) -> str | None:
    if step.status == "failed":
        return f"{step.id} failed"
    refusing = (gate.name for gate in step.gates if gate.verdict == "refused" and step.started is not None)
    return next((f"{step.id} {_AFTER_AN_APPLY[name]}" for name in refusing if name in _AFTER_AN_APPLY), None)
