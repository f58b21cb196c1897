"""Reads the JSON or YAML that a string holds, such as a policy or a manifest, as data."""

import json
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import yaml

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.system.yaml_loader import compose_yaml
from pulumi_pipeline.workspace.config.documents import nests_within

_LONGEST = 2_000_000
_DEEPEST = 60
_COMMENT = re.compile(r"(?:^|\s)(#.*)")
# Prose and scripts have colons too, but not after a single word on their first line.
_YAML_START = re.compile(r"(?:(?:#(?!!).*|---)?\r?\n)*(?:- +)?[\w\"'./-]+:\s")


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
    except (ValueError, PipelineError, RecursionError):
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
    composed = compose_yaml(text, "the text", all_documents=True)
    if composed.has_anchors_or_tags:
        raise ValueError("anchors and tags are compared as text")
    documents = list(map(_data_of, composed.documents))
    return documents[0] if len(documents) == 1 else documents


def _data_of(node: yaml.Node) -> Any:
    if isinstance(node, yaml.ScalarNode):
        return node.value if node.tag.endswith(":str") else Bare(node.value or "null")
    if isinstance(node, yaml.SequenceNode):
        return list(map(_data_of, node.value))
    return _map((_data_of(key), _data_of(value)) for key, value in node.value)
