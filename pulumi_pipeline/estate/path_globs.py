"""Globs over paths, as `watch` and `leak_canary.exclude` take them."""

import re
from collections.abc import Iterable

from pulumi_pipeline.model.errors import PipelineError


class PathGlobs:
    """Globs in the syntax of `.gitignore`, over paths from the repository root."""

    def __init__(self, globs: Iterable[str]) -> None:
        from pathspec import GitIgnoreSpec

        lines = [glob[1:] if glob.startswith("./") else glob for glob in globs]
        for line in lines:
            if ".." in line.split("/"):
                raise PipelineError(f"{line!r} climbs out with `..`.", "Write it from the repository root.")
        try:
            # Unasked it takes Hyperscan, which fails in two threads at once, and on names not in UTF-8.
            self._spec = GitIgnoreSpec.from_lines(lines, backend="simple")
        except (ValueError, re.error):
            raise PipelineError(
                f"{', '.join(lines)!r} is not a valid path glob.", "Write it as in .gitignore, like lib/**."
            ) from None

    def match(self, path: str) -> bool:
        return self._spec.match_file(path)
