"""Pulumi's property values: plain JSON, with secrets and unknowns anywhere inside."""

import glob
import json
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from fnmatch import fnmatchcase
from functools import reduce
from typing import Any

from pulumi_pipeline.model.redaction import SECRET, remember_secret

UNKNOWN = "04da6b54-80e4-46f7-96ec-b56ff0331ba9"
SHOWN_UNKNOWN = "[unknown]"

SIGNATURE = "4dabf18193072939515e22adb298388d"
RESOURCE_SIGNATURE = "5cf8f73096256a8f31e491e813e4eb8e"
_SECRET_SIGNATURE = "1b47061264138c4ac30d75fd1eb44270"
_OUTPUT_SIGNATURE = "d0e6a833031e9bbcd3f4e8bde6ca49a4"

Values = Mapping[str, Any]


class Secret:
    """A secret, which never prints. It is `sealed` when Pulumi gave us only its mask or ciphertext."""

    # No dataclass, whose fields an encoder would write out.
    __slots__ = ("sealed", "value")
    __match_args__ = ("value",)

    def __init__(self, value: Any = None, *, sealed: bool = False) -> None:
        self.value = value
        self.sealed = sealed

    def __repr__(self) -> str:
        return SECRET

    def __eq__(self, other: object) -> bool:
        if not isinstance(other, Secret) or self.sealed or other.sealed:
            return self is other
        return bool(self.value == other.value)

    def __hash__(self) -> int:
        return hash(Secret)  # The value may be a list or a dict.


def remember_secrets(value: Any, but: Any = ()) -> None:
    """Mask each text and number in the value from now on, except those that are also in `but`."""
    public = set(map(text_of, _leaves(but)))
    for text in set(map(text_of, _leaves(value))) - public - {UNKNOWN}:
        remember_secret(text)


def remember_resource_secrets(inputs: Values, outputs: Values) -> None:
    """Mask a resource's secrets from now on, and each plain input whose output is a secret.

    A provider may make a whole output secret because a part of its input is. The other parts stay public.
    """
    remember_secrets(list(secret_leaves(dict(inputs))))
    for name, output in outputs.items():
        given = inputs.get(name)
        if has_secret(given):
            remember_secrets(list(secret_leaves(output)), but=without_secrets(given))
        else:
            remember_secrets(list(secret_leaves([output, secret_like(given, output)])))


def secret_like(value: Any, model: Any) -> Any:
    """Return the value with a `Secret` around each known part that is a secret in the model."""
    if value in (None, UNKNOWN) or isinstance(value, Secret):
        return value
    if isinstance(model, Secret):
        return Secret(value)
    if isinstance(value, dict) and isinstance(model, dict):
        return {key: secret_like(item, model.get(key)) for key, item in value.items()}
    if isinstance(value, list) and isinstance(model, list):
        # A provider may give a list back in another order.
        secret_items = list(filter(has_secret, model))
        return [reduce(secret_like, secret_items, item) for item in value]
    return value


def may_hold_secret(encoded: bytes) -> bool:
    """Tell from JSON or protobuf, without decoding it, whether it may hold a secret."""
    return _SECRET_SIGNATURE.encode() in encoded or _OUTPUT_SIGNATURE.encode() in encoded


def wire_has_secret(value: Any) -> bool:
    """Tell whether a value from an event or a state holds a secret, without converting it."""
    return _SECRET_SIGNATURE in _leaves(value)


def text_of(leaf: Any) -> str:
    """Return a text or a number as a program would print it, and "" for any other value."""
    if isinstance(leaf, float) and leaf.is_integer():
        return str(int(leaf))
    return str(leaf) if isinstance(leaf, str | int | float) else ""


def _revealed(value: Any) -> Secret:
    remember_secrets(value)
    return Secret(value)


def from_wire(value: Any, secret: Callable[[Any], Secret] = _revealed) -> Any:
    """Convert a value from an event, a state or the resource monitor, making each secret a `Secret`.

    By default this process also masks each secret's text from then on.
    """
    if isinstance(value, list):
        return [from_wire(item, secret) for item in value]
    if not isinstance(value, dict):
        return value
    if value.get(SIGNATURE) == _OUTPUT_SIGNATURE:
        inner = from_wire(value.get("value", UNKNOWN), secret)
        return secret(inner) if value.get("secret") else inner
    if value.get(SIGNATURE) != _SECRET_SIGNATURE:
        return {key: from_wire(item, secret) for key, item in value.items()}
    with suppress(KeyError, TypeError, ValueError):  # A program can put any value beside the signature.
        return secret(from_wire(json.loads(value["plaintext"]), secret))
    return secret(from_wire(value["value"], secret)) if "value" in value else Secret(sealed=True)


def to_wire(value: Any) -> Any:
    """Convert a value for the resource monitor. A sealed secret can only be passed on as unknown."""

    def convert(leaf: Any) -> Any:
        if not isinstance(leaf, Secret):
            return leaf
        return UNKNOWN if leaf.sealed else {SIGNATURE: _SECRET_SIGNATURE, "value": to_wire(leaf.value)}

    return map_leaves(value, convert)


def map_leaves(value: Any, convert: Callable[[Any], Any]) -> Any:
    if isinstance(value, dict):
        return {key: map_leaves(item, convert) for key, item in value.items()}
    if isinstance(value, list):
        return [map_leaves(item, convert) for item in value]
    return convert(value)


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _leaves(item)
    else:
        yield value


def texts_in(value: Any) -> list[str]:
    return [leaf for leaf in _leaves(value) if isinstance(leaf, str)]


def reveal(value: Any) -> Any:
    return map_leaves(value, lambda leaf: reveal(leaf.value) if isinstance(leaf, Secret) else leaf)


def secret_leaves(value: Any) -> Iterator[Any]:
    """Yield each text, number and boolean that lies inside a secret."""
    for leaf in _leaves(value):
        if isinstance(leaf, Secret):
            yield from _leaves(reveal(leaf))


def has_secret(value: Any) -> bool:
    return any(isinstance(leaf, Secret) for leaf in _leaves(value))


def has_sealed(value: Any) -> bool:
    """Tell whether Pulumi has hidden any part of the value.

    That is a sealed secret, or a plain string in which it has masked secret config.
    """
    return any(
        leaf.sealed if isinstance(leaf, Secret) else isinstance(leaf, str) and SECRET in leaf
        for leaf in _leaves(value)
    )


def has_unknown(value: Any) -> bool:
    return any(
        has_unknown(leaf.value) if isinstance(leaf, Secret) else leaf in (UNKNOWN, SHOWN_UNKNOWN)
        for leaf in _leaves(value)
    )


def unmask(masked: Any, real: Any) -> Any:
    """Put the real values, as secrets, in place of the masks in a value from an event."""
    if isinstance(masked, dict) and isinstance(real, dict):
        return {key: unmask(item, real[key]) if key in real else item for key, item in masked.items()}
    if isinstance(masked, list) and isinstance(real, list) and len(masked) == len(real):
        return list(map(unmask, masked, real))
    if not has_sealed(masked):
        return masked
    return real if isinstance(real, Secret) else _revealed(real)


def masked_like(value: Any, other: Any) -> Any:
    """Hide each part of the value that is a secret in the other.

    A plan uses this for old values: one that has just been marked secret must not be shown a last time.
    """
    if value is None or isinstance(value, Secret) or not has_secret(other):
        return value
    if isinstance(value, dict) and isinstance(other, dict):
        return {key: masked_like(item, other.get(key)) for key, item in value.items()}
    if not (isinstance(value, list) and isinstance(other, list)):
        return Secret(sealed=True)
    # Items shift, so any that is gone may be the one that now has a secret, unless their names differ.
    new = [item for item in other if has_secret(item)]
    for item in filter(has_secret, value):
        # Sealed secrets look alike, so each old one accounts for only one.
        if (at := next((at for at, each in enumerate(new) if same(item, each)), None)) is not None:
            del new[at]

    def successors(item: Any) -> list[Any]:
        namesakes = [each for each in other if _name(item) and _name(each) == _name(item)]
        return [] if any(same(item, each) for each in other) else namesakes or new

    return [reduce(masked_like, successors(item), item) for item in value]


def _name(item: Any) -> Any:
    return item.get("name") if isinstance(item, dict) else None


def shown(value: Any) -> Any:
    """Replace secrets and unknowns with the texts that stand for them in a report."""

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, Secret):
            return SECRET
        if isinstance(leaf, float) and leaf.is_integer():  # The resource monitor has only floats.
            return int(leaf)
        return SHOWN_UNKNOWN if leaf == UNKNOWN else leaf

    return map_leaves(value, convert)


def without_secrets(value: Any) -> Any:
    """Remove the secrets, for a hook. In a list a secret becomes None, so that positions stay."""
    if isinstance(value, dict):
        return {key: without_secrets(item) for key, item in value.items() if not isinstance(item, Secret)}
    if isinstance(value, list):
        return [without_secrets(item) for item in value]
    return None if isinstance(value, Secret) else shown(value)


def admits(pattern: Any, value: Any) -> bool:
    """Tell whether a value fits one from a report, whose secret and unknown parts may be anything."""
    if pattern in (SECRET, SHOWN_UNKNOWN):
        return True
    if isinstance(pattern, dict) and isinstance(value, dict):
        keys = {key: _key_admitting(pattern, key) for key in value}
        missing = pattern.keys() - keys.values()
        return all(admits(pattern[key], ...) for key in missing) and all(
            admits(pattern.get(keys[key], ...), item) for key, item in value.items()
        )
    if isinstance(pattern, list) and isinstance(value, list):
        return len(pattern) == len(value) and all(map(admits, pattern, value))
    if isinstance(pattern, str) and isinstance(value, str) and SECRET in pattern:
        return fnmatchcase(value, "*".join(map(glob.escape, pattern.split(SECRET))))
    return same(pattern, value)


def _key_admitting(pattern: Values, key: str) -> str:
    return (
        key
        if key in pattern
        else next((each for each in pattern if SECRET in each and admits(each, key)), key)
    )


def same(one: Any, other: Any) -> bool:
    """Tell whether two values look equal. A sealed secret equals any secret, and `true` is not `1`."""
    if isinstance(one, Secret) and isinstance(other, Secret):
        return one.sealed or other.sealed or same(one.value, other.value)
    if isinstance(one, dict) and isinstance(other, dict):
        return one.keys() == other.keys() and all(same(item, other[key]) for key, item in one.items())
    if isinstance(one, list) and isinstance(other, list):
        return len(one) == len(other) and all(map(same, one, other))
    return isinstance(one, bool) == isinstance(other, bool) and bool(one == other)
