"""Collects values by key."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


def grouped(pairs: Iterable[tuple[K, V]]) -> defaultdict[K, list[V]]:
    """Collect each key's values in the order that they came. Looking up any other key gives an empty list."""
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups
