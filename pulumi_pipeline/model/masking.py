"""Takes known secrets out of a step's report. Pulumi misses those that a program has unwrapped.

The engine masks every report before it hands it on, because a view cuts and quotes values, and a part of a
secret is no longer recognised.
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
_FROM_VALUES = ("urn", "name", "id", "changed_secrets", "reason", "view_of")


def masked(step: StepReport) -> StepReport:
    """Mask the step's resources and outputs. Its errors, reasons and notes were masked as they were made."""
    return cast(StepReport, _with_masked_changes(step))


def _with_masked_changes(part: Any) -> Any:
    if isinstance(part, ResourceChange | OutputChanges):
        return _masked_change(part)
    if isinstance(part, Struct):
        return replace(part, **{name: _with_masked_changes(each) for name, each in asdict(part).items()})
    return tuple(map(_with_masked_changes, part)) if isinstance(part, tuple) else part


def _masked_change(change: ResourceChange | OutputChanges) -> Struct:
    # Most changes have no secret, and one search of the whole is far quicker than one for each value. That
    # search can't be trusted once anything is escaped, since a value may have had escapes of its own.
    whole = json.dumps(msgspec.to_builtins(change))
    if "\\" not in whole and without_known_secrets(whole) == whole:
        return change
    fields = {}
    for field, content in asdict(change).items():
        if isinstance(content, dict):
            fields[field] = {name: masked_value(each) for name, each in content.items()}
        elif field in _FROM_VALUES:
            fields[field] = masked_value(content)
    return replace(change, **fields)


def masked_value(value: Any) -> Any:
    """Mask known secrets in the texts, numbers and keys of a value that a report may hold."""
    if isinstance(value, dict):
        return {without_known_secrets(key): masked_value(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(map(masked_value, value))
    text = text_of(value)
    clean = without_known_secrets(text)
    return value if clean == text else clean
