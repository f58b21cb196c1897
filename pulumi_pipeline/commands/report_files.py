"""Reports on disk, and JSON on stdout."""

import json
import math
import os
import sys
from collections import Counter
from collections.abc import Callable, Iterable
from functools import partial
from pathlib import Path

import msgspec
from msgspec.structs import replace

from pulumi_pipeline.commands.options import Options
from pulumi_pipeline.extensions.outputs_file import write_atomically
from pulumi_pipeline.model.errors import NotWritten, PipelineError, attempt, explaining
from pulumi_pipeline.model.report import REPORT_SCHEMA, Report
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.render.lines import Line
from pulumi_pipeline.render.markdown.comment import markdown
from pulumi_pipeline.render.terminal.screen import Screen
from pulumi_pipeline.workspace.config.documents import parse_json, read_bytes

MAX_REPORT_BYTES = 256 * 1024 * 1024

_NO_DIFF = "It has no diff action."
_MAKE_ONE = "Make one with a diff, such as: pulumi-pipeline diff --changed --report plan.json"


def as_json(value: object) -> str:
    """Encode a value as ASCII JSON, which means the same under any locale.

    `##[` is escaped, since GitHub obeys it anywhere in a log.
    """
    return json.dumps(msgspec.to_builtins(value), indent=2).replace("##[", "#\\u0023[") + "\n"


def print_json(value: object) -> None:
    screen = Screen(sys.stdout)
    screen.write(as_json(value))
    # A reader that has left, as `head` does, has all that it wants.
    if screen.error and not isinstance(screen.error, BrokenPipeError):
        raise NotWritten(f"The JSON can't be written to stdout: {screen.error}.", "Check where it is sent.")


def print_view(
    options: Options, value: object, lines: Callable[[int | None], Iterable[Line]], warnings: Iterable[str]
) -> None:
    """Print a read-only verb's result as JSON or as lines for stdout's width, then its warnings."""
    if options.json:
        print_json(value)
    else:
        screen = Screen(sys.stdout)
        screen.show(lines(screen.width))
    Screen(sys.stderr).warn(warnings)


def read_report(name: str) -> Report:
    if name.endswith(".md"):
        raise PipelineError(f"{name} is a report for people to read. Only a JSON one can be used.", _MAKE_ONE)
    content = parse_json(read_bytes(Path(name), name, MAX_REPORT_BYTES), name)
    schema = content.get("schema") if isinstance(content, dict) else None
    if isinstance(schema, int) and schema > REPORT_SCHEMA:
        raise PipelineError(
            f"{name} is a report of schema {schema}, from a newer release.", "Upgrade pulumi-pipeline."
        )
    try:
        if schema != REPORT_SCHEMA or "steps" not in content:
            raise ValueError(f"it needs `schema: {REPORT_SCHEMA}` and `steps`")
        report = msgspec.convert(content, Report)
        twice = [step for step, times in Counter(step.id for step in report.steps).items() if times > 1]
        if not math.isfinite(report.seconds + sum(step.seconds for step in report.steps)):
            raise ValueError("its `seconds` is no number")
        if twice:
            raise ValueError(f"it has {some(twice)} more than once")
    except (msgspec.ValidationError, ValueError) as error:
        raise PipelineError(f"{name} is not a report of a run: {error}.", _MAKE_ONE) from None
    # The first release had no `no_action`, and stored this text in its place.
    steps = (
        step
        if "no_action" in stored
        else replace(step, no_action=step.reason == _NO_DIFF, shows_options=False)
        for step, stored in zip(report.steps, content["steps"], strict=True)
    )
    return replace(report, steps=tuple(steps))


def check_writable(name: str, flag: str, endings: tuple[str, ...]) -> None:
    """Check an output file's name before the run, so that a typo isn't found after the apply."""
    path = Path(name).absolute()
    if path.suffix not in endings:
        raise PipelineError(
            f"{flag} {name} names no format that can be written.", f"End it in {' or '.join(endings)}."
        )
    nearest = next(folder for folder in path.parents if os.path.exists(folder))
    if os.path.isdir(path) or not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise PipelineError(
            f"{flag} {name} can't be written.", "Name a file in a folder that you can write to."
        )


def check_report_names(names: Iterable[str]) -> None:
    for name in names:
        check_writable(name, "--report", (".json", ".md"))


def write_file(name: str, text: str) -> None:
    with explaining(f"{name} can't be written", "Check the folder and the disk.", NotWritten):
        write_atomically(Path(name), text)


def write_reports(report: Report, names: Iterable[str], *, to_stdout: bool) -> list[PipelineError]:
    """Write each report and return the errors, so that one failed write doesn't lose the others."""
    writes = [partial(print_json, report)] if to_stdout else []
    writes += (partial(write_file, name, _text_for(name, report)) for name in names)
    return [error for error in map(attempt, writes) if error]


def _text_for(name: str, report: Report) -> str:
    if name.endswith(".json"):
        return as_json(report)
    return markdown(report)
