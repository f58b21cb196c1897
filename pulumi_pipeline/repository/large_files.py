"""Git LFS: a commit holds only a pointer, and a push uploads the file from this clone's store."""

import re
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path

from pulumi_pipeline.repository.git import Git
from pulumi_pipeline.repository.published_objects import BLOCK

_POINTER = rb"version https://git-lfs\.github\.com/spec/v1\noid sha256:([0-9a-f]{64})\nsize \d+\n"


class LargeFiles:
    def __init__(self, git: Git) -> None:
        self._git = git

    def behind(self, blocks: Iterator[bytes]) -> Iterator[bytes]:
        """The file that a pointer stands for, where this clone has it. Otherwise the same blocks."""
        first = next(blocks, b"")
        pointer = re.fullmatch(_POINTER, first) if first.startswith(b"version ") else None
        stored = self._location(pointer[1].decode()) if pointer else None
        if stored and stored.is_file():
            with stored.open("rb") as file:
                yield from iter(partial(file.read, BLOCK), b"")
        else:
            yield first
            yield from blocks

    def _location(self, digest: str) -> Path:
        return self._store / "objects" / digest[:2] / digest[2:4] / digest

    @cached_property
    def _store(self) -> Path:
        git = self._git
        return (
            git.root / git.run("rev-parse", "--git-common-dir") / (git.ask("config", "lfs.storage") or "lfs")
        )
