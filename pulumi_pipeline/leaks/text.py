"""A stretch of one file, and what its path says about it."""

import re
from functools import cache
from typing import NamedTuple

# With ASCII, \b holds between a token and the Chinese character beside it.
FLAGS = re.ASCII | re.MULTILINE

_LOCK_FILES = (".lock", ".lock.hcl", "-lock.json", "-lock.yaml", ".lock.json", "shrinkwrap.json", "go.sum")
_SAMPLE_PATH = (
    r"(?i)(?:^|[/._-])(?:tests?|testing|testdata|e2e|specs?|fixtures?|mocks?|docs?|examples?|samples?)[/._-]"
    r"|(?:^|/)(?:site-packages|node_modules)/|\.(?:mdx?|rst|adoc|example|sample|dist|snap)$"
)

# Where a match starts, and the span of its value.
Found = tuple[int, int, int]


@cache
def compiled(pattern: str) -> re.Pattern[str]:
    """Compile a pattern when it is first needed. A commit needs few of them, and all would slow the hook."""
    return re.compile(pattern, FLAGS)


def words_of(name: str) -> str:
    """Turn a name in any style into lower-case words joined by `_`."""
    return "_".join(compiled(r"[A-Z]?[a-z]+\d*|[A-Z]+\d*(?![a-z])|\d+").findall(name)).lower()


class Text(NamedTuple):
    content: str
    path: str = ""

    @property
    def is_lock_file(self) -> bool:
        return self.path.endswith(_LOCK_FILES)

    @property
    def is_manual(self) -> bool:
        return self.path.endswith((".md", ".mdx", ".rst", ".adoc"))

    @property
    def is_sample(self) -> bool:
        """Say whether it is a test, a manual or an installed package, where a password is usually made up."""
        return bool(compiled(_SAMPLE_PATH).search(self.path))
