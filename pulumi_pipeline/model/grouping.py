"""Collects values by key."""

from collections import defaultdict
from collections.abc import Iterable
from typing import TypeVar

K = TypeVar("K")
V = TypeVar("V")


def grouped(pairs: Iterable[tuple[K, V]]) -> defaultdict[K, list[V]]:
    """Each key's values, both in the order that they came. Any other key has an empty list."""
    groups = defaultdict(list)
    for key, value in pairs:
        groups[key].append(value)
    return groups
