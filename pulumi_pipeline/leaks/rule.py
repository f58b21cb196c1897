"""What a rule is.

Every repeat in a pattern is bounded or can't be entered twice, so a scan takes linear time. The group `value`
is what gets masked, and `shown` is a prefix that is the same for everybody.
"""

from collections.abc import Callable, Iterable
from typing import NamedTuple

from pulumi_pipeline.leaks.text import Found, Text

# Not inside a word, though an escape such as \n or %20 may come first.
WORD_START = r"(?:(?<![A-Za-z0-9])|(?<=\\[nrt])|(?<=%[0-9A-F]{2}))"


class Rule(NamedTuple):
    name: str
    summary: str
    pattern: str = ""
    # Literals, one of which is on any line where a match starts. With none, all is searched.
    keywords: tuple[str, ...] = ()
    is_real: Callable[[str], bool] = bool
    shape: str = ""  # a short expression, in place of keywords
    then: str = ""  # an expression for what follows a keyword that is common
    fits: Callable[[Text, int, int], bool] | None = None  # judges what is around a value
    find: Callable[[Text, list[int]], Iterable[Found]] | None = None  # in place of a pattern
    lines: int = 1  # how many lines a match may take, from the keyword's
    only_in: str = ""  # an expression for the paths that the rule reads
    in_names: bool = True
    is_credential: bool = True  # only these are looked for in base64
    fits_in_config: bool = True  # whether secret config is the place for what it finds
    fallback: bool = False  # it reports only what no other rule has any part of
    custom: bool = False
