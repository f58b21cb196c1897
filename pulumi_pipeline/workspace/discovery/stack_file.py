"""Reads stack files, and compares them apart from the encryption key that Pulumi keeps in them."""

import json
from collections.abc import Mapping
from functools import lru_cache
from typing import Any

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.config_file import KEY_FIELDS
from pulumi_pipeline.workspace.config.documents import MAX_VALUES, parse_document, read_bytes
from pulumi_pipeline.workspace.discovery.estate import Estate


@lru_cache(maxsize=64)
def parse_stack_file(content: bytes, label: str) -> dict[str, Any]:
    """Parse a stack file. Don't change the result: it is cached, since a deploy reads each file often."""
    # To Pulumi a config key's own value is always text. Inside a structure, "false" isn't false.
    value = parse_document(content, label, quotes_below=2, most=MAX_VALUES).value
    if value is not None and not isinstance(value, dict):
        raise PipelineError(
            f"{label} is not a mapping, so Pulumi can't read it.",
            "Put its values under `config:`. If it isn't a stack, list it under `exclude`.",
        )
    return value or {}


def read_stack_file(estate: Estate, stack: Stack) -> dict[str, Any]:
    if stack.is_without_file:
        return {}
    label = estate.relative(stack.file)
    return parse_stack_file(read_bytes(stack.file, label), label)


def secrets_provider(content: Mapping[str, Any]) -> str | None:
    named = content.get("secretsprovider")
    return str(named) if named else "passphrase" if content.get("encryptionsalt") else None


def meaning(content: dict[str, Any]) -> str:
    """Return a text that is equal for files that differ only in layout, or in their encryption key."""
    return json.dumps(
        {key: value for key, value in content.items() if value and key not in KEY_FIELDS}, sort_keys=True
    )


def only_gained_a_key(old: dict[str, Any], new: dict[str, Any]) -> bool:
    gained = any(new.get(field) and not old.get(field) for field in KEY_FIELDS)
    kept = all(new.get(field) == old[field] for field in KEY_FIELDS if old.get(field))
    return gained and kept and meaning(old) == meaning(new)
