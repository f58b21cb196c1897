"""Where the values of `config:` stand in a stack file or a project file."""

from collections.abc import Iterator
from contextlib import suppress
from typing import NamedTuple

from pulumi_pipeline.leaks import placeholders
from pulumi_pipeline.leaks.detectors.assignments import kind_of
from pulumi_pipeline.leaks.text import Found, Text, compiled

STACK_FILE = r"(?:^|/)Pulumi\.([^/]+)\.(?:ya?ml|json)$"
PROJECT_FILE = r"(?:^|/)Pulumi\.(?:ya?ml|json)$"
_DEEPEST = 50


class Entry(NamedTuple):
    key: tuple[str | int, ...]
    value: str
    start: tuple[int, int]  # a line and a column, from 1
    end: tuple[int, int]


def config_entries(content: str, is_project: bool) -> Iterator[Entry]:
    for entry in _scalars(content):
        # A project's template has a `config:` too.
        section, *key = entry.key[entry.key[0] == "template" :] or ("",)
        if section not in ("config", "configuration") or not key:
            continue
        if is_project and len(key) > 1:
            if key[1] in ("type", "description", "secret", "items"):
                continue
            if key[1] in ("value", "default"):
                del key[1]
        yield entry._replace(key=tuple(key))


def project_secrets(text: Text, _keyword_ends: list[int]) -> Iterator[Found]:
    """Find the secrets in a project file's config, where none can be encrypted."""
    # Most have none, and importing the parser takes as long as scanning a hundred files.
    if not compiled(rf"""{placeholders.SECRET_KEY}["']?\s*+:""").search(text.content):
        return
    starts = [0, *(found.end() for found in compiled("\n").finditer(text.content))]
    for key, value, (line, column), _ in config_entries(text.content, is_project=True):
        name = str(key[-1])
        if compiled(rf"{placeholders.SECRET_KEY}$").search(name) and kind_of(name):
            value = value.strip().partition("\n")[0]
            at = text.content.find(value, starts[min(line, len(starts)) - 1] + column - 1)
            if at >= 0 and len(value) >= 4 and placeholders.is_plain_secret(value):
                yield at, at, at + len(value)


def _scalars(content: str) -> Iterator[Entry]:
    """Yield each value with its path, as far as the file parses.

    This reads the parser's events, since a loader gives nothing for a broken file, which may still leak.
    """
    import yaml

    # For each open collection, the current index or key. None is a map that waits for a key.
    path: list[str | int | None] = []
    with suppress(yaml.YAMLError):
        for event in yaml.parse(content, yaml.CSafeLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                path.append(0 if isinstance(event, yaml.SequenceStartEvent) else None)
                if len(path) > _DEEPEST:
                    return
                continue
            if isinstance(event, yaml.CollectionEndEvent):
                path.pop()
            elif isinstance(event, yaml.ScalarEvent) and path:
                if path[-1] is None:
                    path[-1] = event.value
                    continue
                start, end = event.start_mark, event.end_mark
                assert start and end
                key = tuple("" if part is None else part for part in path)
                yield Entry(
                    key, event.value, (start.line + 1, start.column + 1), (end.line + 1, end.column + 1)
                )
            if path:
                path[-1] = path[-1] + 1 if isinstance(path[-1], int) else None
