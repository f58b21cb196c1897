"""`ci`: hands a deploy to a CI system's runners, and merges the reports of their jobs."""

import shlex
import sys
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path

from msgspec.structs import replace

from pulumi_pipeline.ci.handoff import hand_off
from pulumi_pipeline.ci.merging import merge
from pulumi_pipeline.ci.packing import Batch, in_waves, with_needs
from pulumi_pipeline.ci.units import Grouping
from pulumi_pipeline.commands import options as o
from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.options import Option, Options
from pulumi_pipeline.commands.registry import FOR_JOBS
from pulumi_pipeline.commands.report_files import (
    as_json,
    check_report_names,
    check_writable,
    read_report,
    write_file,
)
from pulumi_pipeline.commands.requests import request_of, selection_of
from pulumi_pipeline.commands.verbs.action import progress_for, publish, stdout_set_aside
from pulumi_pipeline.model.errors import ExitCode, PipelineError, did_you_mean
from pulumi_pipeline.model.ids import literal_pattern
from pulumi_pipeline.model.wording import count
from pulumi_pipeline.render.ci_pipelines import MERGED_REPORTS, REPORTS_FOLDER, CiJob, github, gitlab
from pulumi_pipeline.render.terminal.ci_logs import annotating_errors, screen_for
from pulumi_pipeline.render.terminal.report import ReportView
from pulumi_pipeline.render.terminal.screen import Screen
from pulumi_pipeline.workspace.graph.selection import named_steps

GITHUB_MATRIX_SIZE = 256
GITHUB_WAVES = 10
GITLAB_NEEDS = 50
# GitLab.com's free tier has 500 jobs at a time, and the parent pipeline's count too.
GITLAB_JOBS = 450

_ENDINGS = {"github": (".json",), "gitlab": (".yml", ".yaml")}
_NOT_TAKEN = {"github": (o.REPORT,), "gitlab": (o.REPORT, o.WAVES, o.JSON)}
_PASSED_ON = (o.APPROVED, *FOR_JOBS)
_WIDENING = (o.CHANGED, o.SINCE, o.PENDING, o.UPSTREAM, o.DOWNSTREAM)


def run(call: Call) -> ExitCode:
    options = call.options
    if options.merge:
        _reject(options, "--merge", o.FOR, o.NO_PREVIEW, o.WAVES, o.OUTPUT, *_WIDENING, *_PASSED_ON)
        return _merge(call)
    system = options.for_ or ""
    if system not in _ENDINGS:
        raise PipelineError(
            f"There is no CI system {system!r}." if system else "ci needs to know which CI system it is for.",
            did_you_mean(system, _ENDINGS) or "Give --for github or --for gitlab.",
        )
    _reject(options, f"--for {system}", *_NOT_TAKEN[system])
    if options.output:
        check_writable(options.output, "--output", _ENDINGS[system])
    most_waves = _waves(options)
    grouping = _hand_off(call)
    batches, warnings = _pack(grouping, system, most_waves)
    jobs = list(_jobs(options, grouping, batches))
    steps = [step for job in jobs for step in job.steps]
    merging = _command(
        options, "ci", steps, "--merge", REPORTS_FOLDER, *(f"--report={name}" for name in MERGED_REPORTS)
    )
    text = as_json(github(jobs, merging, warnings)) if system == "github" else gitlab(jobs, merging, warnings)
    if options.output:
        write_file(options.output, text)
    if options.json or not options.output:
        Screen(sys.stdout).write(text)
    screen = screen_for(sys.stderr)
    screen.warn(warnings)
    waves = count(len({job.wave for job in jobs}), "wave")
    screen.say(f"{count(len(steps), 'step')} in {count(len(jobs), 'job')}, in {waves}.")
    return ExitCode.DONE


def _reject(options: Options, mode: str, *unwanted: Option) -> None:
    for flag, *_ in options.as_typed(*unwanted):
        raise PipelineError(f"ci {mode} doesn't take {flag}.", "Leave it out.")


def _waves(options: Options) -> int:
    text = options.waves or str(GITHUB_WAVES)
    if not (text.isdecimal() and len(text) < 6 and int(text)):
        raise PipelineError(f"--waves {text} is not a number from 1 up.", "Write it like 10.")
    return int(text)


def _hand_off(call: Call) -> Grouping:
    request = request_of(call, "deploy")
    with stdout_set_aside() as kept:
        screen = screen_for(sys.stderr)
        request = replace(request, output_descriptors=(kept, 2))
        with annotating_errors(screen), closing(progress_for(screen, ReportView(screen.width))) as progress:
            return hand_off(call.load(), request, progress, preview=not call.options.no_preview)


def _pack(grouping: Grouping, system: str, most_waves: int) -> tuple[list[Batch], list[str]]:
    units, waits, warnings = grouping.units, grouping.waits, list(grouping.warnings)
    if system == "gitlab":
        batches = with_needs(units, waits, GITLAB_JOBS, GITLAB_NEEDS)
        if len(batches) > GITLAB_JOBS:
            warnings.append(
                f"These steps take {len(batches):,} jobs, since a job holds stacks of one name. That may "
                "pass your GitLab's limit on jobs: if so, select fewer with --stack."
            )
        return batches, warnings
    batches = in_waves(units, waits, GITHUB_MATRIX_SIZE, most_waves)
    if batches and (needed := batches[-1].wave + 1) > most_waves:
        raise PipelineError(
            f"These steps take {needed:,} waves, and the workflow has {most_waves:,}.",
            f"Add waves to it and pass --waves {needed}. Or select fewer stack names; or give --parallel, "
            "which lets the stacks of one scope share a wave.",
        )
    return batches, warnings


def _jobs(options: Options, grouping: Grouping, batches: list[Batch]) -> Iterator[CiJob]:
    flags = ["=".join(words) for words in options.as_typed(*_PASSED_ON)]
    for number, batch in enumerate(batches, 1):
        steps = grouping.steps_to_run(batch.steps)
        report = f"--report={REPORTS_FOLDER}/job-{number}.json"
        command = _command(options, "deploy", steps, "--exclusive", *flags, report)
        yield CiJob(
            number, batch.stack, batch.steps, command, batch.wave, tuple(at + 1 for at in batch.needs)
        )


def _command(options: Options, verb: str, steps: list[str], *flags: str) -> str:
    place = map("=".join, options.as_typed(o.SCOPES_DIR))
    named = (f"--step={literal_pattern(step)}" for step in steps)
    return shlex.join(["pulumi-pipeline", *place, verb, *named, *flags])


def _merge(call: Call) -> ExitCode:
    options, selection = call.options, selection_of(call)
    check_report_names(options.report)
    with stdout_set_aside():
        expected = [] if selection.is_empty else named_steps(call.load().index, selection)
    written = {Path(name).resolve() for name in options.report}
    files = []
    for path in map(Path, options.merge):
        if path.is_dir():
            files += [file for file in sorted(path.rglob("*.json")) if file.resolve() not in written]
        elif path.suffix or path.exists() or not expected:  # If no job reported, nothing made the folder.
            files.append(path)
    if not (files or expected):
        raise PipelineError(
            f"There is no report in {', '.join(options.merge)}.", "Fetch the jobs' artifacts there first."
        )
    report = merge({str(file): read_report(str(file)) for file in files}, expected)
    screen = screen_for(sys.stderr if options.json else sys.stdout)
    screen.show(ReportView(screen.width).ending(report))
    code = publish(call, report)
    # Nobody interrupted this command.
    return ExitCode.FAILED if code == ExitCode.INTERRUPTED else code
