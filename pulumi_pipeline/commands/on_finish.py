"""Calls the `on_finish` hook: once a run, however it ended."""

import sys
from collections.abc import Callable
from concurrent.futures import wait
from pathlib import Path

from pulumi_pipeline.extensions.context import check_it_ran, describe
from pulumi_pipeline.extensions.prints import routing_prints
from pulumi_pipeline.model.errors import PipelineError, StepStopped
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.report import Report
from pulumi_pipeline.model.request import Request
from pulumi_pipeline.render.terminal.screen import Screen
from pulumi_pipeline.system.background import in_background

HOOK_SECONDS = 60


def report_of_error(request: Request, error: BaseException) -> Report:
    """Make a report for a run that ended with an error before it had one."""
    interrupted = isinstance(error, KeyboardInterrupt | StepStopped)
    said = str(error) if isinstance(error, PipelineError) else f"{type(error).__name__}: {error}"
    notes = () if interrupted else (redact(said),)
    return Report(action=request.action, ok=False, dry=request.dry, interrupted=interrupted, notes=notes)


def call_on_finish(hook: Callable[[Report], object], report: Report, root: Path) -> None:
    """Call the hook with the report. The run is over, so a hook that fails or hangs only gets a warning."""
    with routing_prints():
        called = in_background(lambda: check_it_ran(hook(report)))
        wait([called], HOOK_SECONDS)
    error = called.exception() if called.done() else PipelineError(f"it didn't return in {HOOK_SECONDS}s")
    if error is not None:
        problem = error.message if isinstance(error, PipelineError) else describe(error, root)
        Screen(sys.stderr).warn([redact(f"The on_finish hook failed: {problem}")])
