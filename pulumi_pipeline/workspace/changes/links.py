"""Finds the other paths that a file has through the repository's symbolic links."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Iterator, Set
from pathlib import Path

from pulumi_pipeline.repository.git import Git, find_root

_LINK_MODE = "120000 "


class Links:
    """The symbolic links that git tracks. An untracked link needn't count, since it is a change in itself."""

    def __init__(self, root: Path) -> None:
        self._to: dict[str, list[str]] = defaultdict(list)
        self._into: dict[str, list[str]] = defaultdict(list)
        for entry in Git(root).fields("ls-files", "--stage", "-z") if find_root(root) else ():
            if entry.startswith(_LINK_MODE):
                link = entry.partition("\t")[2]
                target = os.path.relpath(os.path.realpath(root / link), root)
                # A link to a folder around it would claim every project there.
                if target not in (".", *path_and_folders(link)):
                    self._to[target].append(link)
                    for folder in path_and_folders(posixpath.dirname(target)):
                        self._into[folder].append(link)

    def names(self, path: str) -> list[str]:
        """List the path, then its names through links. For a submodule, add the links that lead into it."""
        if not self._to:
            return [path]
        through = (
            link + path[len(target) :]
            for target in path_and_folders(path)
            for link in self._to.get(target, ())
        )
        return [path, *through, *self._into.get(path, ())]

    def targets_within(self, paths: Set[str]) -> set[str]:
        """Return the targets of the links at or under these paths, less those outside the repository."""
        return {
            target
            for target, links in self._to.items()
            if ".." not in target.split("/") and any(paths & {*path_and_folders(link)} for link in links)
        }


def path_and_folders(path: str) -> Iterator[str]:
    """Yield `a/b/c`, then `a/b`, then `a`."""
    while path:
        yield path
        path = path.rpartition("/")[0]
