"""Reads git objects as they are stored, past every attribute, filter and diff setting."""

import re
import subprocess
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property, partial
from pathlib import Path

from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.repository.git import Git, GitError

BLOCK = 1024 * 1024
# A push sends the real objects, whatever `git replace` shows in their place.
AS_STORED = "--no-replace-objects"
_LFS_POINTER = rb"version https://git-lfs\.github\.com/spec/v1\noid sha256:([0-9a-f]{64})\nsize \d+\n"


class ObjectReader:
    """One `git cat-file`, started when first needed. Asking for an object ends the reading of the last."""

    def __init__(self, git: Git) -> None:
        self._git = git
        self._process: subprocess.Popen[bytes] | None = None
        self._unread = 0

    def blocks(self, object_id: str) -> Iterator[bytes]:
        if self._unread > BLOCK:
            self.close()
        if self._process is None:
            self._process = self._git.start(AS_STORED, "cat-file", "--batch", stdin=True)
        requests, answers = self._process.stdin, self._process.stdout
        assert requests and answers
        answers.read(self._unread)
        with suppress(BrokenPipeError):
            requests.write(f"{object_id}\n".encode())
            requests.flush()
        header = answers.readline().split()
        if len(header) != 3:
            raise self._unreadable(object_id)
        # A newline follows the content.
        self._unread = int(header[2]) + 1
        while self._unread > 1:
            wanted = min(BLOCK, self._unread - 1)
            block = answers.read(wanted)
            if len(block) < wanted:
                raise self._unreadable(object_id)
            self._unread -= wanted
            yield block

    def file_blocks(self, blob: str) -> Iterator[bytes]:
        """With Git LFS a commit holds only a pointer, and a push uploads the file, if this clone has it."""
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

    def close(self) -> bytes:
        """End the process, and give what it complained of."""
        process, self._process, self._unread = self._process, None, 0
        if process is None:
            return b""
        process.kill()
        return process.communicate()[1]

    def _unreadable(self, object_id: str) -> GitError:
        cause = redact(self.close().decode(errors="replace").strip()) or "it is missing"
        return GitError(
            f"git can't read the object {object_id}: {cause}.", "Run git fsck, or fetch it again."
        )
