"""What each language's reader gives: a reference's name, with holes for what differs by stack."""

from collections.abc import Callable, Iterable
from enum import Enum
from typing import TypeVar

from msgspec import Struct

_Piece = TypeVar("_Piece")

# No stack's name has more or takes more, and these stop variables that double each other.
_MAX_PARTS = 64
_MAX_STEPS = 200


class Unknown(Exception):
    """Raised when only running the program would tell a name."""


class Effort:
    """Counts the steps spent on reading one name, and raises `Unknown` after too many."""

    def __init__(self) -> None:
        self._steps = _MAX_STEPS

    def spend(self) -> None:
        self._steps -= 1
        if self._steps < 0:
            raise Unknown


class Fact(Enum):
    STACK = "stack"
    PROJECT = "project"
    ORGANIZATION = "organization"


class ConfigValue(Struct, frozen=True):
    """A part of a name that comes from config.

    `key` is `namespace:name`, or a bare name in the project's namespace.
    """

    key: str
    default: "Name | None" = None


Name = tuple[str | Fact | ConfigValue, ...]


class Place(Struct, frozen=True):
    """Where a reference is made. It has no `name` if unresolved, and line 0 stands for the whole file."""

    line: int
    name: Name | None = None

    def within(self, file: str) -> str:
        return f"{file}:{self.line}" if self.line else file


def place(line: int, read_name: Callable[[], Name]) -> Place:
    try:
        return Place(line, read_name())
    except (Unknown, RecursionError):
        return Place(line)


def joined(names: Iterable[Name]) -> Name:
    whole: Name = ()
    for name in names:
        whole += name
        if len(whole) > _MAX_PARTS:
            raise Unknown
    return whole


def filled(pieces: list[str], fill: Callable[[str], Name], markers: str = "") -> Name:
    """Build a name from what `re.split` gave, which is text and placeholders by turns.

    Raise `Unknown` if the text still has one of the `markers`, which start other placeholders.
    """
    if any(marker in text for text in pieces[::2] for marker in markers):
        raise Unknown
    return joined(fill(piece) if index % 2 else (piece,) for index, piece in enumerate(pieces))


def only(pieces: Iterable[_Piece]) -> _Piece:
    found = list(pieces)
    if len(found) != 1:
        raise Unknown
    return found[0]


def literal(name: Name) -> str:
    if not all(isinstance(part, str) for part in name):
        raise Unknown
    return "".join(map(str, name))


def config_value(namespace: Name, key: Name) -> Name:
    prefix = "" if namespace == (Fact.PROJECT,) else literal(namespace)
    return (ConfigValue(f"{prefix}:{literal(key)}" if prefix else literal(key)),)


def with_default(name: Name, default: Name) -> Name:
    value = only(name)
    if not isinstance(value, ConfigValue) or value.default:
        raise Unknown
    return (ConfigValue(value.key, default),)
