"""Compares long texts: by line, and a long line by word."""

import re
from collections.abc import Iterator, Sequence
from difflib import SequenceMatcher

from pulumi_pipeline.model.wording import quoted

# A sign, which is "+", "-" or " ", and a line.
HunkLine = tuple[str, str]

_LINES_AROUND = 2
_WORDS_AROUND = 8
LONG_LINE = 120
_WORD = re.compile(r"\w{1,16}|\s+|.")
# Matching takes time by the product of the lengths. Past this, all between the like ends counts as changed.
_MOST_PAIRS = 4_000_000


def changed_ranges(old: Sequence[str], new: Sequence[str]) -> list[tuple[int, int, int, int]]:
    """Give each changed range as its start and end in `old`, then in `new`. Like ends are skipped first."""
    shorter = min(len(old), len(new))
    start = next((at for at in range(shorter) if old[at] != new[at]), shorter)
    end = next((at for at in range(shorter - start) if old[-1 - at] != new[-1 - at]), shorter - start)
    one, other = old[start : len(old) - end], new[start : len(new) - end]
    if len(one) * len(other) > _MOST_PAIRS:
        return [(start, len(old) - end, start, len(new) - end)]
    middle = SequenceMatcher(None, one, other).get_opcodes()
    return [(a + start, b + start, c + start, d + start) for tag, a, b, c, d in middle if tag != "equal"]


def _runs(old: Sequence[str], new: Sequence[str], around: int) -> list[list[tuple[int, int, int, int]]]:
    """Group the changed ranges whose `around` items of context would overlap."""
    runs: list[list[tuple[int, int, int, int]]] = []
    for a, b, c, d in changed_ranges(old, new):
        if not runs or a - runs[-1][-1][1] > 2 * around:
            runs.append([])
        runs[-1].append((a, b, c, d))
    return runs


def hunks(old_text: str, new_text: str) -> Iterator[HunkLine]:
    old, new = old_text.split("\n"), new_text.split("\n")
    if len(old) == len(new) == 1:
        yield from _changed(old, new)
        return
    if old[-1] == new[-1] == "":
        old, new = old[:-1], new[:-1]
    for run in _runs(old, new, _LINES_AROUND):
        yield " ", f"@@ line {run[0][2] + 1}"
        at = max(0, run[0][0] - _LINES_AROUND)
        for a, b, c, d in run:
            yield from _context(old[at:a])
            yield from _changed(old[a:b], new[c:d])
            at = b
        yield from _context(old[at : at + _LINES_AROUND])


def _context(lines: list[str]) -> Iterator[HunkLine]:
    for line in lines:
        yield " ", line if len(line) <= LONG_LINE else f"{line[:LONG_LINE]}…"


def _changed(old: list[str], new: list[str]) -> Iterator[HunkLine]:
    # Quotes show a change that is only in the white space.
    invisible = "".join(old).split() == "".join(new).split()
    write = quoted if invisible else str
    if len(old) == len(new) and all(len(line) > LONG_LINE for line in old):
        for one, other in zip(old, new, strict=True):
            yield from ((sign, write(text)) for sign, text in _excerpts(one, other))
    else:
        yield from (("-", write(line)) for line in old)
        yield from (("+", write(line)) for line in new)


def _excerpts(old_line: str, new_line: str) -> Iterator[HunkLine]:
    old, new = _WORD.findall(old_line), _WORD.findall(new_line)
    for run in _runs(old, new, _WORDS_AROUND):
        yield "-", _excerpt(old, run[0][0], run[-1][1])
        yield "+", _excerpt(new, run[0][2], run[-1][3])


def _excerpt(words: list[str], start: int, end: int) -> str:
    start, end = max(0, start - _WORDS_AROUND), end + _WORDS_AROUND
    return f"{'…' if start else ''}{''.join(words[start:end])}{'…' if end < len(words) else ''}"
