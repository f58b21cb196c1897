"""Reads git objects as they are stored, past every attribute, filter and diff setting."""

import subprocess
from collections.abc import Iterator
from contextlib import suppress

from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.repository.git import Git, GitError

BLOCK = 1024 * 1024
# A push sends the real objects, whatever `git replace` shows in their place.
AS_STORED = "--no-replace-objects"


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
