"""Reports on disk, and JSON on stdout."""

import json
import os
import sys
from collections.abc import Iterable
from pathlib import Path

import msgspec

from pulumi_pipeline.estate.documents import parse_json, read_bytes
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.report import REPORT_SCHEMA, Report
from pulumi_pipeline.render.screen import Screen
from pulumi_pipeline.steps.outputs_file import write_atomically

MAX_REPORT_BYTES = 256 * 1024 * 1024

_MAKE_ONE = "Make one with: pulumi-pipeline diff --report plan.json, and a selection."


def as_json(value: object) -> str:
    """In ASCII, so that it means the same under any locale."""
    return json.dumps(msgspec.to_builtins(value), indent=2) + "\n"


def print_json(value: object) -> None:
    Screen(sys.stdout).write(as_json(value))


def read_report(name: str) -> Report:
    content = parse_json(read_bytes(Path(name), name, MAX_REPORT_BYTES), name)
    schema = content.get("schema") if isinstance(content, dict) else None
    if isinstance(schema, int) and schema > REPORT_SCHEMA:
        raise PipelineError(
            f"{name} is a report of schema {schema}, from a newer release.", "Upgrade pulumi-pipeline."
        )
    try:
        if schema is None:
            raise msgspec.ValidationError("it has no `schema`")
        return msgspec.convert(content, Report)
    except msgspec.ValidationError as error:
        raise PipelineError(f"{name} is not a report of a run: {error}.", _MAKE_ONE) from None


def check_writable(name: str, flag: str, endings: tuple[str, ...]) -> None:
    """Before a run, so that a slip in a name isn't found out after the apply."""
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


def write_file(name: str, text: str) -> None:
    try:
        write_atomically(Path(name), text)
    except OSError as error:
        raise PipelineError(
            f"{name} can't be written: {error.strerror}.", "Check the folder and the disk."
        ) from None


def write_reports(report: Report, names: Iterable[str]) -> None:
    for name in names:
        if name.endswith(".json"):
            write_file(name, as_json(report))
        else:
            from pulumi_pipeline.render.markdown import markdown

            write_file(name, markdown(report))
