"""`diff`, `deploy`, `refresh`, `destroy` and `drift`: one run of the engine, shown as it goes."""

import logging
import os
import sys
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, nullcontext, redirect_stdout, suppress

from msgspec.structs import replace

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.on_finish import call_on_finish, report_of_error
from pulumi_pipeline.commands.report_files import check_report_names, write_reports
from pulumi_pipeline.commands.requests import request_of
from pulumi_pipeline.commands.resume import has_stopped_halfway, resume_advice
from pulumi_pipeline.engine.run import run as run_engine
from pulumi_pipeline.model.errors import ExitCode, PipelineError
from pulumi_pipeline.model.listener import Listener
from pulumi_pipeline.model.report import Report
from pulumi_pipeline.model.request import Request
from pulumi_pipeline.render.lines import paragraph
from pulumi_pipeline.render.markdown.comment import markdown
from pulumi_pipeline.render.terminal.ci_logs import (
    GitHubProgress,
    GitLabProgress,
    annotate,
    annotating_errors,
    in_github,
    in_gitlab,
    screen_for,
)
from pulumi_pipeline.render.terminal.progress import Progress
from pulumi_pipeline.render.terminal.report import ReportView
from pulumi_pipeline.render.terminal.screen import Screen
from pulumi_pipeline.rollout import on_failure
from pulumi_pipeline.workspace.pipeline import Pipeline

# What GitHub takes from one step of a job.
_SUMMARY_BYTES = 1024 * 1024


def run(call: Call) -> ExitCode:
    return perform(call, request_of(call, call.verb))


def perform(
    call: Call,
    request: Request,
    amend: Callable[[Report], Report] = lambda report: report,
    run: Callable[[Pipeline, Request, Listener], Report] = run_engine,
) -> ExitCode:
    """Run the engine, show its progress and publish its report.

    `amend` lets the caller add to the report before it is shown or written.
    """
    options = call.options
    check_report_names(options.report)
    pipeline: Pipeline | None = None
    report: Report | None = None
    try:
        with ExitStack() as stack:
            if options.json:
                request = replace(request, output_descriptors=(stack.enter_context(stdout_set_aside()), 2))
            screen = screen_for(sys.stdout)
            stack.enter_context(annotating_errors(screen))
            pipeline = call.load()
            view = ReportView(screen.width, detail=options.detail, show_providers=options.show_providers)
            with closing(progress_for(screen, view)) as progress:
                report = amend(run(pipeline, request, progress))
            screen.show(view.ending(report))
            if on_failure.is_called_for(request, report):
                report = _revert(pipeline, request, report, screen, call)
            elif has_stopped_halfway(report):
                for line in resume_advice(call, pipeline.python, report):
                    screen.say(line)
            annotate(screen, report)
        return publish(call, report)
    except BaseException as error:
        report = report or report_of_error(request, error)
        raise
    finally:
        if pipeline and report and pipeline.extensions.on_finish:
            with stdout_set_aside() if options.json else nullcontext():
                call_on_finish(pipeline.extensions.on_finish, report, pipeline.estate.root)


def _revert(pipeline: Pipeline, request: Request, report: Report, screen: Screen, call: Call) -> Report:
    """Show the revert as a run of its own, and end with what broke and what was put back."""
    view = ReportView(screen.width, detail=call.options.detail, show_providers=call.options.show_providers)
    screen.show(["", [("Reverting what this run applied", "bold cyan")]])
    with closing(progress_for(screen, view)) as progress:
        report = on_failure.taken_back(pipeline, request, report, progress)
    if report.reverted:
        screen.show(view.ending(report.reverted))
    screen.show(["", *paragraph(report.notes[-1], screen.width, style="bold red")])
    return report


def publish(call: Call, report: Report) -> ExitCode:
    """Give the report to stdout, the files and the CI system, as asked."""
    errors = write_reports(report, call.options.report, to_stdout=call.options.json)
    _add_to_step_summary(report)
    for error in errors:
        Screen(sys.stderr).say(f"error: {error}")
    return report.exit_code or (ExitCode.FAILED if errors else ExitCode.DONE)


def _add_to_step_summary(report: Report) -> None:
    name = os.environ.get("GITHUB_STEP_SUMMARY")
    if not (name and in_github()):
        return
    try:
        with open(name, "a", encoding="utf-8") as summary:
            # A character takes up to three bytes.
            summary.write(f"\n{markdown(report, (_SUMMARY_BYTES - summary.tell()) // 3 - 1)}")
    except OSError as error:
        Screen(sys.stderr).warn([f"The step summary can't be written: {error.strerror}."])


def progress_for(screen: Screen, view: ReportView) -> Progress:
    if in_github():
        return GitHubProgress(screen, view)
    if in_gitlab():
        return GitLabProgress(screen, view)
    # The live lines would be drawn over the debug log.
    is_logging = logging.getLogger(__name__).isEnabledFor(logging.DEBUG)
    if screen.is_terminal and os.environ.get("TERM") != "dumb" and not is_logging:
        from pulumi_pipeline.render.terminal.live import LiveProgress

        return LiveProgress(screen, view)
    return Progress(screen, view)


@contextmanager
def stdout_set_aside() -> Iterator[int]:
    """Send stdout to stderr for a block, also that of child processes, and yield the real descriptor."""
    with suppress(OSError, AttributeError):
        sys.stdout.flush()
    try:
        kept = os.dup(1)
    except OSError:
        raise PipelineError(
            "--json prints to stdout, which is closed.", "Use --report FILE instead."
        ) from None
    try:
        os.dup2(2, 1)
        with redirect_stdout(sys.stderr):
            yield kept
    finally:
        os.dup2(kept, 1)
        os.close(kept)
