"""Takes known secrets out of a step's report. Pulumi misses those that a program has unwrapped.

The engine hands on no report that hasn't been through here. A view cuts, quotes and compares values, and a
part of a secret can no longer be found.
"""

import json
from typing import Any, cast

import msgspec
from msgspec import Struct
from msgspec.structs import asdict, replace

from pulumi_pipeline.model.redaction import without_known_secrets
from pulumi_pipeline.model.report import OutputChanges, ResourceChange, StepReport
from pulumi_pipeline.model.values import text_of

# Types, and the names of properties and outputs, come from code. They stay, even where a secret is alike.
_FROM_VALUES = ("urn", "name", "id", "changed_secrets")


def masked(step: StepReport) -> StepReport:
    """Its errors, reasons and notes were masked as they were made."""
    return cast(StepReport, _changes_in(step))


def _changes_in(part: Any) -> Any:
    if isinstance(part, ResourceChange | OutputChanges):
        return _one(part)
    if isinstance(part, Struct):
        return replace(part, **{name: _changes_in(each) for name, each in asdict(part).items()})
    return tuple(map(_changes_in, part)) if isinstance(part, tuple) else part


def _one(change: ResourceChange | OutputChanges) -> Struct:
    # Most hold none, and one search of the whole is far quicker than one for each value.
    whole = json.dumps(msgspec.to_builtins(change))
    if without_known_secrets(whole) == whole:
        return change
    fields = {}
    for field, content in asdict(change).items():
        if isinstance(content, dict):
            fields[field] = {name: _value(each) for name, each in content.items()}
        elif field in _FROM_VALUES:
            fields[field] = _value(content)
    return replace(change, **fields)


def _value(value: Any) -> Any:
    if isinstance(value, dict):
        return {without_known_secrets(key): _value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(_value, value))
    text = text_of(value)
    clean = without_known_secrets(text)
    return value if clean == text else clean
