"""Reads the YAML and JSON files that people write, within stated limits."""

import json
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import yaml
from msgspec import Struct

from pulumi_pipeline.model.errors import PipelineError, explaining

MAX_BYTES = 8 * 1024 * 1024
MAX_DEPTH = 100
MAX_VALUES = 200_000
# A file that we write ourselves, such as a golden, may hold more than one that people write.
_MAX_GENERATED_VALUES = 1_000_000
# Long text counts as several values, or aliases of it could expand without limit.
_CHARACTERS_A_VALUE = 64
# No message points deeper, and each line's key costs memory by its depth.
_DEEPEST_LINE = 16

KeyPath = tuple[str | int, ...]
Typing = bool | Callable[[str], Any]

_LOADER = getattr(yaml, "CBaseLoader", yaml.BaseLoader)
_SMALL = 1 << 16
_NULLS = {"", "~", "null", "Null", "NULL"}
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
        # Asking for the limit at once would allocate it for every small file.
        content = file.read(_SMALL)
        content += file.read(limit + 1 - _SMALL) if len(content) == _SMALL else b""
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
    most: int = _MAX_GENERATED_VALUES,
) -> Document:
    """Parse the first document, of at most `most` values. Tags are ignored.

    YAML scalars stay text, so that a stack named `on` or `1.10` keeps its name. With `typed`, unquoted
    numbers, `true` and `false` become values; a function there reads unquoted scalars its own way. Deeper
    than `quotes_below` levels, a quoted one keeps its quotes, so that it differs from the unquoted one.
    """
    if label.endswith(".json"):
        return Document(parse_json(content, label) if content.strip() else None)
    try:
        if len(content) > most:
            _count_values(content, label, most)
        return _Builder(label, typed, quotes_below, most).build(content)
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):  # Newer releases of libyaml have a limit too.
            raise _too_deep(label) from None
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise PipelineError(
            f"{label}:{line}: not valid YAML: {error.problem}.", _likely_cause(content, line)
        ) from None
    except yaml.YAMLError:
        raise _not_text(label) from None


def _events(content: bytes) -> Iterator[Any]:
    return iter(_LOADER(content).get_event, None)


def _count_values(content: bytes, label: str, most: int) -> None:
    """Building takes several times as long as counting, so a large file is counted first."""
    values = depth = 0
    for kind in map(type, _events(content)):
        if kind is yaml.MappingEndEvent or kind is yaml.SequenceEndEvent:
            depth -= 1
        elif kind is yaml.MappingStartEvent or kind is yaml.SequenceStartEvent:
            values, depth = values + 1, depth + 1
        elif kind is yaml.ScalarEvent or kind is yaml.AliasEvent:
            values += 1
        elif kind is yaml.DocumentEndEvent:
            return
        if values > most:
            raise _too_many(label, most)
        if depth > MAX_DEPTH:
            raise _too_deep(label)


def _likely_cause(content: bytes, line: int) -> str:
    """The parser may stop a line after the slip, and some slips can't be seen."""
    near = b"\n".join(content.split(b"\n", line)[max(0, line - 2) : line])
    if re.search(rb"(?m)^ *\t", near):
        return "Indent with spaces: YAML allows no tab there."
    if "\N{NO-BREAK SPACE}".encode() in near:
        return "There is a no-break space there, as from a web page. Type it again."
    if b"```" in near:
        return "Remove the ``` lines."
    return "Check the indentation and brackets there, and quote any value that starts with * or {."


def parse_json(content: bytes, label: str) -> Any:
    try:
        value = json.loads(content)
    except UnicodeDecodeError:
        raise _not_text(label) from None
    except json.JSONDecodeError as error:
        raise PipelineError(
            f"{label}:{error.lineno}: not valid JSON: {error.msg}.", "Fix it, or write it again."
        ) from None
    except ValueError as error:
        raise PipelineError(f"{label}: not valid JSON: {error}.", "Fix it, or write it again.") from None
    except RecursionError:
        raise _too_deep(label) from None
    if not nests_within(value, MAX_DEPTH + 1):
        raise _too_deep(label)
    return value


def nests_within(value: Any, levels: int) -> bool:
    level = [value] if isinstance(value, _NESTING) else []
    for _ in range(levels):
        children = (item.values() if isinstance(item, dict) else item for item in level)
        level = [child for group in children for child in group if isinstance(child, _NESTING)]
        if not level:
            return True
    return False


def _not_text(label: str) -> PipelineError:
    return PipelineError(
        f"{label} has bytes that are not text in UTF-8, or in UTF-16 with a byte order mark.",
        "Save it with the UTF-8 encoding.",
    )


def _too_deep(label: str) -> PipelineError:
    return PipelineError(f"{label} nests deeper than the limit of {MAX_DEPTH} levels.", "Flatten it.")


def _too_many(label: str, most: int) -> PipelineError:
    return PipelineError(
        f"{label} holds more than the limit of {most:,} values, aliases expanded.",
        "Make it smaller, or use fewer nested aliases.",
    )


def _typed(text: str) -> Any:
    if _INTEGER.fullmatch(text):
        return int(text)
    return float(text) if _DECIMAL.fullmatch(text) else _BOOLEANS.get(text, text)


class _Open(Struct):
    """A mapping or list whose end hasn't been read yet."""

    value: Any
    path: KeyPath
    anchor: str | None
    values_before: int
    key: str | None = None
    merging: bool = False
    height: int = 1
    merges: list[Any] = []


class _Builder:
    """Builds values from the parser's events, since PyYAML's own builder recurses and counts nothing."""

    def __init__(self, label: str, typed: Typing, quotes_below: int, most: int) -> None:
        self.label = label
        self.typed = _typed if typed is True else typed
        self.quotes_below = quotes_below
        self.most = most
        self.open = [_Open([], (), None, 0)]
        self.anchors: dict[str, tuple[Any, int, int]] = {}
        self.values = 0
        self.lines: dict[KeyPath, int] = {}
        self.repeated: list[tuple[str, int]] = []

    def build(self, content: bytes) -> Document:
        for event in _events(content):
            line = event.start_mark.line + 1 if event.start_mark else 1
            if isinstance(event, yaml.ScalarEvent):
                value = self._scalar(event)
                size = 1 + len(event.value) // _CHARACTERS_A_VALUE
                if event.anchor:
                    self.anchors[event.anchor] = (value, size, 0)
                self._add(value, line, size, 0)
            elif isinstance(event, yaml.CollectionStartEvent):
                self._begin(event, line)
            elif isinstance(event, yaml.CollectionEndEvent):
                self._end(line)
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in self.anchors:
                    raise PipelineError(
                        f"{self.label}:{line}: *{event.anchor} is read as a YAML alias, and has no anchor.",
                        "Put quotes around a value that starts with *.",
                    )
                value, size, height = self.anchors[event.anchor]
                self._add(value, line, size, height)
            elif isinstance(event, yaml.DocumentStartEvent) and self.open[0].value:
                self.repeated.append(("---", line))
                break
        return Document(next(iter(self.open[0].value), None), self.lines, self.repeated)

    def _scalar(self, event: yaml.ScalarEvent) -> Any:
        text, parent = event.value, self.open[-1]
        if isinstance(parent.value, dict) and parent.key is None:
            parent.merging = not event.style  # In quotes, << is a key like any other.
            return text
        if event.style or event.tag:
            keeps_quotes = len(self.open) - 1 > self.quotes_below and _typed(text) != text
            return f'"{text}"' if keeps_quotes else text
        if text in _NULLS:
            return None
        return self.typed(text) if self.typed else text

    def _next_path(self) -> KeyPath:
        parent = self.open[-1]
        if not 1 < len(self.open) <= _DEEPEST_LINE:
            return parent.path
        return (*parent.path, len(parent.value) if isinstance(parent.value, list) else parent.key or "")

    def _begin(self, event: yaml.CollectionStartEvent, line: int) -> None:
        if len(self.open) > MAX_DEPTH:
            raise _too_deep(self.label)
        path = self._next_path()
        self.lines.setdefault(path, line)
        empty: Any = {} if isinstance(event, yaml.MappingStartEvent) else []
        self.open.append(_Open(empty, path, event.anchor, self.values))

    def _end(self, line: int) -> None:
        done = self.open.pop()
        for merged in done.merges:
            for key, value in merged.items() if isinstance(merged, dict) else ():
                done.value.setdefault(key, value)
        if done.anchor:
            self.anchors[done.anchor] = (done.value, self.values - done.values_before + 1, done.height)
        self._add(done.value, line, 1, done.height)

    def _add(self, value: Any, line: int, size: int, height: int) -> None:
        self.values += size
        if self.values > self.most:
            raise _too_many(self.label, self.most)
        if len(self.open) + height > MAX_DEPTH + 1:
            raise _too_deep(self.label)
        parent = self.open[-1]
        parent.height = max(parent.height, height + 1)
        if isinstance(parent.value, list):
            self.lines.setdefault(self._next_path(), line)
            parent.value.append(value)
        elif parent.key is None:
            parent.key = str(value)
            if parent.key in parent.value:
                self.repeated.append((parent.key, line))
            self.lines.setdefault(self._next_path(), line)
        elif parent.key == "<<" and parent.merging:
            parent.merges.extend(value if isinstance(value, list) else [value])
            parent.key = None
        else:
            parent.value[parent.key] = value
            parent.key = None
