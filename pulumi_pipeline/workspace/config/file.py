"""Reads `.pulumi-pipeline.yaml` into a `Config`, with errors that give the line."""

import re
import shlex
from collections.abc import Callable
from pathlib import Path
from typing import Any

from msgspec import inspect

from pulumi_pipeline.model.durations import parse_duration
from pulumi_pipeline.model.errors import PipelineError, did_you_mean
from pulumi_pipeline.model.ids import check_pattern, check_stack_name
from pulumi_pipeline.workspace.config.documents import Document, KeyPath, read_document
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE, RESOURCE_NAME, Config
from pulumi_pipeline.workspace.config.path_globs import PathGlobs

_SHELL_OPERATORS = ("&&", "||", "|", ";", "&", "<", ">", ">>")
_SWITCH = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


def _check_error_expression(text: str) -> None:
    try:
        expression = re.compile(text)
    except (re.error, OverflowError, RecursionError) as error:
        raise PipelineError(
            f"{text!r} is not a valid expression: {error}.",
            "Write it in the syntax of Python's re module, in single quotes.",
        ) from None
    if expression.search(""):
        raise PipelineError(f"{text!r} matches every error.", "Give some words of the error that passes.")


def _check_resource(text: str) -> None:
    if not re.match(RESOURCE_NAME, text):
        raise PipelineError(f"{text!r} names no resource.", "Give its type::name, or its whole URN.")


def _check_command(text: str) -> None:
    try:
        words = shlex.split(text)
    except ValueError as error:
        raise PipelineError(f"{text!r} is no command: {str(error).lower()}.", "Mend its quotes.") from None
    # With no shell, `check && other` would pass whenever `check` ignores its arguments.
    unquoted = re.sub(r"""\\.|'[^']*'|"(?:\\.|[^"\\])*\"""", "x", text)
    if operator := next((word for word in unquoted.split() if word in _SHELL_OPERATORS), None):
        raise PipelineError(
            f"{text!r} has {operator}, and is run with no shell.", "Use a script, or write: sh -c '...'"
        )
    if not words[0]:
        raise PipelineError(f"{text!r} names no program.", "Write it like: sh scripts/smoke.sh")


_CHECKS: dict[str, Callable[[str], object]] = {
    "step pattern": check_pattern,
    "stack name": check_stack_name,
    "error expression": _check_error_expression,
    "resource": _check_resource,
    "duration": parse_duration,
    "command": _check_command,
    "path glob": lambda glob: PathGlobs([glob]),
}


def load_config(root: Path) -> Config:
    """Read the repository's config. With no file, every key has its default."""
    path = root / CONFIG_FILE
    if not path.exists() and not path.is_symlink():
        if path.with_suffix(".yml").exists():
            raise PipelineError(
                ".pulumi-pipeline.yml is not read, so its gates would be off.", f"Rename it to {CONFIG_FILE}."
            )
        return Config()
    document = read_document(path, CONFIG_FILE)
    for key, line in document.repeated:
        if key == "---":
            raise PipelineError(
                f"{CONFIG_FILE}:{line}: a second YAML document starts here.", "Remove the ---."
            )
        raise PipelineError(f"{CONFIG_FILE}:{line}: the key {key} is repeated.", "Merge the two into one.")
    config: Config = _Reader(document).read(inspect.type_info(Config), document.value, ())
    return config


def check_config_is_at_root(root: Path, start: Path) -> None:
    """Raise if a config lies beside `tasks.py` or `--root`, below the repository's top.

    It wouldn't be read there, and its gates would be off.
    """
    if start != root and (start / CONFIG_FILE).exists() and not (root / CONFIG_FILE).exists():
        raise PipelineError(
            f"{start / CONFIG_FILE} is not read, so its gates would be off.",
            f"Move it, and tasks.py, to the top of the repository, {root}, and give its paths from there.",
        )


def _title_of(kind: inspect.Type) -> str:
    return (kind.extra_json_schema or {}).get("title", "") if isinstance(kind, inspect.Metadata) else ""


class _Reader:
    """Checks the document against the config's types, since msgspec's errors give neither lines nor keys."""

    def __init__(self, document: Document) -> None:
        self.lines = document.lines

    def read(self, kind: inspect.Type, value: Any, path: KeyPath) -> Any:
        title = _title_of(kind)
        if isinstance(kind, inspect.Metadata):
            kind = kind.type
        if isinstance(kind, inspect.StructType):
            return self._struct(kind, self._mapping(value, path), path)
        if isinstance(kind, inspect.DictType):
            entries = self._mapping(value, path, _title_of(kind.key_type) or "key")
            self._check_filled(kind.min_length, entries, path)
            return {
                self.read(kind.key_type, key, (*path, key)): self.read(kind.value_type, item, (*path, key))
                for key, item in entries.items()
            }
        if isinstance(kind, inspect.VarTupleType):
            items = [] if value is None else [value] if isinstance(value, str) else value
            if not isinstance(items, list):
                raise self._error(
                    path, "must be a list", "Write it as [one, two], or as lines that start with -."
                )
            self._check_filled(kind.min_length, items, path)
            return tuple(self.read(kind.item_type, item, (*path, at)) for at, item in enumerate(items))
        if isinstance(kind, inspect.IntType):
            if not (isinstance(value, str) and value.isdecimal() and len(value) < 7 and int(value) >= 1):
                raise self._error(path, "must be a whole number from 1 up", "Write it like 8.")
            return int(value)
        if isinstance(kind, inspect.UnionType):  # A switch, which is None where it isn't given.
            if not (isinstance(value, str) and value.lower() in _SWITCH):
                raise self._error(path, "must be true or false", "Write it like false.")
            return _SWITCH[value.lower()]
        assert isinstance(kind, inspect.StrType)
        return self._text(kind, title, value, path)

    def _struct(self, kind: inspect.StructType, entries: dict[str, Any], path: KeyPath) -> Any:
        fields = {field.encode_name: field for field in kind.fields}
        for key in entries:
            if key not in fields:
                raise self._error((*path, key), "is an unknown key", did_you_mean(key, fields, cutoff=0))
        for field in kind.fields:
            if field.required and field.encode_name not in entries:
                raise self._error(path, f"has no {field.encode_name}", f"Add the key {field.encode_name}.")
        return kind.cls(
            **{
                fields[key].name: self.read(fields[key].type, item, (*path, key))
                for key, item in entries.items()
            }
        )

    def _text(self, kind: inspect.StrType, title: str, value: Any, path: KeyPath) -> str:
        if isinstance(value, dict | list):
            raise self._error(path, "must be text", "Give one value, in quotes if it holds { or [.")
        text: str = value or ""
        if kind.min_length and not text.strip():
            raise self._error(path, "is empty", "Give it a value, or remove it.")
        if "\0" in text:
            raise self._error(path, "holds a NUL character", "Remove it.")
        try:
            _CHECKS.get(title, str)(text)
        except PipelineError as error:
            raise PipelineError(f"{self._place(path)}: {error.message}", error.hint) from None
        return text

    def _mapping(self, value: Any, path: KeyPath, key: str = "key") -> dict[str, Any]:
        if value is not None and not isinstance(value, dict):
            raise self._error(path, "must be a mapping", f"Write it as lines of `{key}: value`.")
        return value or {}

    def _check_filled(self, min_length: int | None, items: Any, path: KeyPath) -> None:
        if min_length and not items:
            raise self._error(
                path, "is empty, so it would read as on and act as off", "Add an entry, or remove the key."
            )

    def _place(self, path: KeyPath) -> str:
        while path and path not in self.lines:
            path = path[:-1]
        return f"{CONFIG_FILE}:{self.lines.get(path, 1)}"

    def _error(self, path: KeyPath, problem: str, hint: str) -> PipelineError:
        name = ".".join(map(str, path)) or "the file"
        return PipelineError(f"{self._place(path)}: {name} {problem}.", hint)
