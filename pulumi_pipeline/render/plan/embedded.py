"""Reads the JSON or YAML that a string holds, such as a policy or a manifest, as data."""

import json
import re
from collections.abc import Iterable, Iterator
from functools import lru_cache
from typing import Any

import yaml

from pulumi_pipeline.workspace.config.documents import nests_within

_LONGEST = 2_000_000
_DEEPEST = 60
_COMMENT = re.compile(r"(?:^|\s)(#.*)")
# Prose and scripts have colons too, but not after a single word on their first line.
_YAML_START = re.compile(r"(?:(?:#(?!!).*|---)?\r?\n)*(?:- +)?[\w\"'./-]+:\s")
_RESOLVER = yaml.resolver.Resolver()


class Bare(str):
    """A number, a boolean or a null, spelt as in the text. To its reader, `1.10` may differ from `1.1`."""

    __slots__ = ()


@lru_cache(maxsize=256)
def as_data(text: str) -> Any:
    """Parse a text as a map or a list. Return None if it is neither, or if parsing would lose meaning."""
    try:
        if len(text) > _LONGEST:
            return None
        if text.lstrip()[:1] in ("{", "["):
            data = json.loads(text, object_pairs_hook=_map, parse_float=Bare, parse_constant=Bare)
        elif "\n" in text.strip() and _YAML_START.match(text):
            data = _yaml(text)
        else:
            return None
    except (ValueError, yaml.YAMLError, RecursionError):
        return None
    return data if isinstance(data, dict | list) and nests_within(data, _DEEPEST) else None


def is_json(text: str) -> bool:
    return text.lstrip()[:1] in ("{", "[")


def comments(text: str) -> list[str]:
    """List the comments of a YAML text, which parsing drops. Some have a meaning, as `#cloud-config` has."""
    return [] if is_json(text) else _COMMENT.findall(text)


def _map(pairs: Iterable[tuple[Any, Any]]) -> dict[str, Any]:
    listed = list(pairs)
    if not all(isinstance(key, str) for key, _ in listed) or len(dict(listed)) < len(listed):
        raise ValueError("a key is repeated, or is no text")
    return dict(listed)


def _yaml(text: str) -> Any:
    events = yaml.parse(text, getattr(yaml, "CBaseLoader", yaml.BaseLoader))
    documents = [
        _node(next(events), events) for event in events if isinstance(event, yaml.DocumentStartEvent)
    ]
    return documents[0] if len(documents) == 1 else documents


def _node(event: Any, events: Iterator[Any]) -> Any:
    if event.anchor or event.tag:
        raise ValueError("anchors and tags are compared as text")
    if isinstance(event, yaml.ScalarEvent):
        tag = _RESOLVER.resolve(yaml.ScalarNode, event.value, event.implicit)  # type: ignore[no-untyped-call]
        return event.value if tag.endswith(":str") else Bare(event.value or "null")
    items = []
    while not isinstance(inner := next(events), yaml.CollectionEndEvent):
        items.append(_node(inner, events))
    if isinstance(event, yaml.SequenceStartEvent):
        return items
    return _map(zip(items[::2], items[1::2], strict=True))
