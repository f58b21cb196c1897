"""Globs over paths, as `watch` and `leak_canary.exclude` take them."""

import re
from collections.abc import Iterable

from pulumi_pipeline.model.errors import PipelineError

# Each `*` in a name multiplies the time that a path takes to fail.
_ROW_OF_STARS = re.compile(r"(?<!\\)\*{3,}")
_MOST_STARS = 6


class PathGlobs:
    """Globs in the syntax of `.gitignore`, over paths from the repository root."""

    def __init__(self, globs: Iterable[str]) -> None:
        from pathspec import GitIgnoreSpec

        lines = [_ROW_OF_STARS.sub("*", glob[1:] if glob.startswith("./") else glob) for glob in globs]
        for line in lines:
            if ".." in line.split("/"):
                raise PipelineError(f"{line!r} climbs out with `..`.", "Write it from the repository root.")
            if any(name.count("*") > _MOST_STARS for name in line.split("/")):
                raise PipelineError(f"{line!r} has over {_MOST_STARS} `*` in one name.", "Use fewer.")
        try:
            # Unasked it takes Hyperscan, which fails in two threads at once, and on names not in UTF-8.
            self._spec = GitIgnoreSpec.from_lines(lines, backend="simple")
        except (ValueError, re.error):
            raise PipelineError(
                f"{', '.join(lines)!r} is not a valid path glob.", "Write it as in .gitignore, like lib/**."
            ) from None

    def match(self, path: str) -> bool:
        return self._spec.match_file(path)
