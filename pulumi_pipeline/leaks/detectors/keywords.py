"""Finds every rule's keywords in one pass over a text. With `re`, each would need a pass of its own."""

from collections import defaultdict
from functools import cache
from typing import NamedTuple

import hyperscan


class Group(NamedTuple):
    keywords: tuple[str, ...] = ()
    shape: str = ""  # an expression, for what has no literal. Each adds a millisecond to every start.


class KeywordIndex:
    def __init__(self, groups: tuple[Group, ...]) -> None:
        keywords = [(at, keyword) for at, group in enumerate(groups) for keyword in group.keywords]
        shapes = [(at, group.shape) for at, group in enumerate(groups) if group.shape]
        # Together they take twenty times as long to compile.
        self._databases = (_database(keywords, literal=True), _database(shapes, literal=False))

    def ends(self, content: str) -> dict[int, list[int]]:
        """Return, for each group that is found, the positions where its keywords end, in order."""
        ends = defaultdict(list)

        def found(group: int, _start: int, end: int, _flags: int, _context: object) -> None:
            ends[group].append(end)

        # One byte for each character, so that positions stay the same.
        searched = content.encode("ascii", "replace")
        for database in self._databases:
            database.scan(searched, found)
        return ends


# Built once in a process, however many batches of files it scans.
index_of = cache(KeywordIndex)


def _database(expressions: list[tuple[int, str]], literal: bool) -> hyperscan.Database:
    database = hyperscan.Database()
    database.compile(
        expressions=[each.encode() for _, each in expressions],
        ids=[at for at, _ in expressions],
        literal=literal,
    )
    return database
