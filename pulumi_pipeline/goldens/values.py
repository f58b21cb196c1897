"""Property values: from Pulumi's wire form and back."""

from collections.abc import Iterator, Mapping
from typing import Any

from google.protobuf.struct_pb2 import ListValue, Struct

from pulumi_pipeline.goldens.answers import Secret
from pulumi_pipeline.model.errors import PipelineError

SIGNATURE = "4dabf18193072939515e22adb298388d"
_SECRET_SIGNATURE = "1b47061264138c4ac30d75fd1eb44270"


def decode(value: Any) -> Any:
    """A protobuf value as plain data, with each secret as a `Secret`."""
    if isinstance(value, Struct):
        fields = {key: decode(item) for key, item in value.items()}
        return Secret(fields.get("value")) if fields.get(SIGNATURE) == _SECRET_SIGNATURE else fields
    if isinstance(value, ListValue):
        return [decode(value[index]) for index in range(len(value))]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def encode(value: Any) -> Any:
    """Plain data that `Struct.update` takes."""
    if isinstance(value, Secret):
        return {SIGNATURE: _SECRET_SIGNATURE, "value": encode(value.value)}
    if isinstance(value, Mapping):
        return {str(key): encode(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [encode(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    raise PipelineError(
        f"An answer holds a {type(value).__name__}, which Pulumi can't carry.",
        "Use strings, numbers, booleans, lists, dicts and Secret.",
    )


def reveal(value: Any) -> Any:
    if isinstance(value, Secret):
        return reveal(value.value)
    if isinstance(value, Mapping):
        return {key: reveal(item) for key, item in value.items()}
    return [reveal(item) for item in value] if isinstance(value, list | tuple) else value


def secret_leaves(value: Any, inside: bool = False) -> Iterator[Any]:
    """Each single value that lies in a secret."""
    if isinstance(value, Secret):
        yield from secret_leaves(value.value, True)
    elif isinstance(value, Mapping | list | tuple):
        for item in value.values() if isinstance(value, Mapping) else value:
            yield from secret_leaves(item, inside)
    elif inside:
        yield value


def holds_secret(value: Any) -> bool:
    return isinstance(value, Secret) or any(True for _ in secret_leaves(value))
