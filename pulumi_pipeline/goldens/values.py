"""Property values: from Pulumi's wire form and back, and masked for a golden."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from google.protobuf.struct_pb2 import ListValue, Struct

from pulumi_pipeline.goldens.answers import Secret
from pulumi_pipeline.goldens.aws.identity import ACCOUNT
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.redaction import SECRET

_SIGNATURE = "4dabf18193072939515e22adb298388d"
_SECRET_SIGNATURE = "1b47061264138c4ac30d75fd1eb44270"
_REFERENCE_SIGNATURE = "5cf8f73096256a8f31e491e813e4eb8e"
_UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
# Hunting a shorter secret, such as "true" or "5432", through plain text would garble the text.
_SHORTEST_SECRET = 6


def decode(value: Any) -> Any:
    """A protobuf value as plain data, with each secret as a `Secret`."""
    if isinstance(value, Struct):
        fields = {key: decode(item) for key, item in value.items()}
        return Secret(fields.get("value")) if fields.get(_SIGNATURE) == _SECRET_SIGNATURE else fields
    if isinstance(value, ListValue):
        return [decode(value[index]) for index in range(len(value))]
    return int(value) if isinstance(value, float) and value.is_integer() else value


def encode(value: Any) -> Any:
    """Plain data that `Struct.update` takes."""
    if isinstance(value, Secret):
        return {_SIGNATURE: _SECRET_SIGNATURE, "value": encode(value.value)}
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


class Mask:
    """Hides one run's secrets, also where the program copied their text into a plain value.

    It keeps its own list: with one for the process, a golden would depend on which tests ran before.
    """

    def __init__(self, seen: Any, root: Path) -> None:
        texts = {leaf for leaf in secret_leaves(seen) if isinstance(leaf, str)}
        parts = {part.strip() for text in texts for part in (text, *text.splitlines())}
        self._secrets = sorted(
            (part for part in parts if len(part) >= _SHORTEST_SECRET), key=lambda part: (-len(part), part)
        )
        self._root = re.compile(rf"(?<![\w.-]){re.escape(str(root))}(?![\w.-])")

    def text(self, text: str) -> str:
        for secret in self._secrets:
            text = text.replace(secret, SECRET)
        return text

    def value(self, value: Any) -> Any:
        """The value as a golden holds it: the same on every machine, and clean for the leak canary."""
        if isinstance(value, Secret):
            return SECRET
        if isinstance(value, dict):
            if value.get(_SIGNATURE) == _REFERENCE_SIGNATURE:
                return value["urn"]
            return {self.value(key): self.value(value[key]) for key in sorted(value) if key != _SIGNATURE}
        if isinstance(value, list):
            return [self.value(item) for item in value]
        if value == _UNKNOWN:
            return "[unknown]"
        if isinstance(value, str):
            return self._root.sub("[root]", self.text(value)).replace(ACCOUNT, "[account]")
        return value
