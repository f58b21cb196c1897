"""Finds every rule's keywords in one pass over a text. With `re`, each would need a pass of its own."""

from collections import defaultdict
from collections.abc import Sequence
from functools import cache

import hyperscan

# In a keyword, a digit stands for any digit.
_DIGITS_AS_ZEROS = bytes.maketrans(b"123456789", b"0" * 9)


class KeywordIndex:
    def __init__(self, groups: Sequence[Sequence[str]]) -> None:
        self._database = hyperscan.Database()
        self._database.compile(
            expressions=[_searchable(keyword) for keywords in groups for keyword in keywords],
            ids=[at for at, keywords in enumerate(groups) for _ in keywords],
            literal=True,
        )

    def ends(self, content: str) -> dict[int, list[int]]:
        """For each group that is found, where its keywords end, in order."""
        ends = defaultdict(list)

        def found(group: int, _start: int, end: int, _flags: int, _context: object) -> None:
            ends[group].append(end)

        self._database.scan(_searchable(content), match_event_handler=found)
        return dict(ends)


@cache
def index_of(groups: tuple[tuple[str, ...], ...]) -> KeywordIndex:
    """Built once in a process, however many batches of files it scans."""
    return KeywordIndex(groups)


def _searchable(text: str) -> bytes:
    # One byte for each character, so that positions stay the same.
    return text.encode("ascii", "replace").translate(_DIGITS_AS_ZEROS)
