"""Reads git objects as they are stored, past every attribute, filter and diff setting."""

import re
from collections.abc import Iterator
from functools import cached_property, partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

from pulumi_pipeline.repository.git import Git

if TYPE_CHECKING:
    from pulumi_pipeline.repository.gitpython import ObjectCommands

BLOCK = 1024 * 1024
# A push sends the real objects, whatever `git replace` shows in their place.
AS_STORED = "--no-replace-objects"
_LFS_POINTER = rb"version https://git-lfs\.github\.com/spec/v1\noid sha256:([0-9a-f]{64})\nsize \d+\n"


class ObjectReader:
    """Streams objects for one thread. Asking for an object ends the reading of the one before."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._commands: ObjectCommands | None = None
        self._stream: Any = None
        self._unread = 0

    def blocks(self, object_id: str) -> Iterator[bytes]:
        """Yield an object's content in blocks of at most `BLOCK` bytes."""
        from pulumi_pipeline.repository.gitpython import READ_ERRORS, ObjectCommands, unreadable

        # Starting git again is quicker than reading to the end of a large object.
        if self._unread > BLOCK:
            self.close()
        elif self._unread:
            self._stream.read()
        self._commands = self._commands or ObjectCommands(self._git, AS_STORED)
        try:
            _, _, self._unread, self._stream = self._commands.stream_object_data(object_id)
            while self._unread:
                if not (block := self._stream.read(BLOCK)):
                    raise ValueError("it ends early")
                self._unread -= len(block)
                yield block
        except READ_ERRORS as error:
            raise unreadable(f"the object {object_id}", self.close() or str(error)) from None

    def file_blocks(self, blob: str) -> Iterator[bytes]:
        """Yield a file's content. For a Git LFS pointer, that is the file which a push would upload."""
        blocks = self.blocks(blob)
        first = next(blocks, b"")
        pointer = re.fullmatch(_LFS_POINTER, first) if first.startswith(b"version ") else None
        digest = pointer[1].decode() if pointer else ""
        if digest and (stored := self._lfs_store / "objects" / digest[:2] / digest[2:4] / digest).is_file():
            with stored.open("rb") as file:
                yield from iter(partial(file.read, BLOCK), b"")
        else:
            yield first
            yield from blocks

    @cached_property
    def _lfs_store(self) -> Path:
        folder = self._git.root / self._git.run("rev-parse", "--git-common-dir")
        return folder / (self._git.ask("config", "lfs.storage") or "lfs")

    def close(self) -> str:
        """End git's process, and return what it printed on stderr."""
        self._unread = 0
        return self._commands.stop() if self._commands else ""
