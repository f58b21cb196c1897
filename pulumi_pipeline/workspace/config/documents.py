"""Reads the YAML and JSON files that people write, within stated limits."""

import json
import re
from collections.abc import Callable
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from pulumi_pipeline.model.errors import PipelineError, explaining
from pulumi_pipeline.system.yaml_loader import (
    MAX_DEPTH,
    MAX_GENERATED_VALUES,
    compose_yaml,
    is_merge,
    key_of,
    line_of,
    not_text,
    too_deep,
    value_of,
)

MAX_BYTES = 8 * 1024 * 1024
MAX_VALUES = 200_000
# No message points deeper, and each line's key costs memory by its depth.
_DEEPEST_LINE = 16

KeyPath = tuple[str | int, ...]
Typing = bool | Callable[[str], Any]

_BOOLEANS = {"true": True, "True": True, "TRUE": True, "false": False, "False": False, "FALSE": False}
_INTEGER = re.compile(r"[-+]?(0|[1-9][0-9]{0,30})")
_DECIMAL = re.compile(r"[-+]?[0-9]{1,30}\.[0-9]{1,30}")
_NESTING = (dict, list)


class Document(Struct, frozen=True):
    """A file's value, the line of each key and item, and any key that was given twice."""

    value: Any
    lines: dict[KeyPath, int] = {}
    repeated: list[tuple[str, int]] = []


def read_bytes(path: Path, label: str, limit: int = MAX_BYTES) -> bytes:
    with explaining(f"{label} can't be read", "Check its path and permissions."), open(path, "rb") as file:
        content = file.read(limit + 1)
    if len(content) > limit:
        raise PipelineError(f"{label} is larger than the limit of {limit >> 20} MB.", "Make it smaller.")
    return content


def read_document(path: Path, label: str, *, typed: Typing = False) -> Document:
    """Read a file, naming it `label` in errors. See `parse_document`."""
    return parse_document(read_bytes(path, label), label, typed=typed, most=MAX_VALUES)


def parse_document(
    content: bytes,
    label: str,
    *,
    typed: Typing = False,
    quotes_below: int = MAX_DEPTH,
    most: int = MAX_GENERATED_VALUES,
) -> Document:
    """Parse the first document, of at most `most` values. Tags are ignored.

    YAML scalars stay text, so that a stack named `on` or `1.10` keeps its name. With `typed`, unquoted
    numbers, `true` and `false` become values; a function there reads unquoted scalars its own way. Deeper
    than `quotes_below` levels, a quoted one keeps its quotes, so that it differs from the unquoted one.
    """
    if label.endswith(".json"):
        return Document(parse_json(content, label) if content.strip() else None)

    def read_scalar(text: str, is_quoted: bool, depth: int) -> Any:
        if is_quoted:
            return f'"{text}"' if depth > quotes_below and _typed(text) != text else text
        return typed(text) if callable(typed) else _typed(text) if typed else text

    composed = compose_yaml(content, label, most=most)
    if not composed.documents:
        return Document(None)
    [root] = composed.documents
    document = Document(value_of(root, read_scalar), {(): line_of(root)})
    _note_lines(document, root, ())
    if composed.unread_line:
        document.repeated.append(("---", composed.unread_line))
    return document


def _note_lines(document: Document, node: yaml.Node, path: KeyPath) -> None:
    """Add to the document the line of each key and item below a node, and each key that is repeated."""
    children: list[tuple[str | int, yaml.Node, yaml.Node]] = []
    if isinstance(node, yaml.SequenceNode):
        children = [(index, item, item) for index, item in enumerate(node.value)]
    elif isinstance(node, yaml.MappingNode):
        children = [(key_of(key), key, item) for key, item in node.value]
    seen = set()
    for name, start, child in children:
        if name in seen and not is_merge(start):
            document.repeated.append((str(name), line_of(start)))
        seen.add(name)
        below = (*path, name)[:_DEEPEST_LINE]
        document.lines.setdefault(below, line_of(start))
        _note_lines(document, child, below)


def parse_json(content: bytes, label: str) -> Any:
    try:
        value = json.loads(content)
    except UnicodeDecodeError:
        raise not_text(label) from None
    except json.JSONDecodeError as error:
        raise PipelineError(
            f"{label}:{error.lineno}: not valid JSON: {error.msg}.", "Fix it, or write it again."
        ) from None
    except ValueError as error:
        raise PipelineError(f"{label}: not valid JSON: {error}.", "Fix it, or write it again.") from None
    except RecursionError:
        raise too_deep(label) from None
    if not nests_within(value, MAX_DEPTH + 1):
        raise too_deep(label)
    return value


def nests_within(value: Any, levels: int) -> bool:
    level = [value] if isinstance(value, _NESTING) else []
    for _ in range(levels):
        children = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for group in children for child in group if isinstance(child, _NESTING)]
        if not level:
            return True
    return False


def _typed(text: str) -> Any:
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else _BOOLEANS.get(text, text)
