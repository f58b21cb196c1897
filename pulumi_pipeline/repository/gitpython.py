"""Opens a repository with GitPython, which reads its commits, trees, blobs and tracking branches.

Import this module only where it is used: GitPython takes 60 ms to import, and most commands don't need it.
"""

import configparser
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import git as gitpython

from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.repository.git import Git, GitError

# GitPython reports a missing object or a damaged file with any of these.
READ_ERRORS = (gitpython.GitError, gitpython.ODBError, configparser.Error, ValueError, KeyError, OSError)


class _Stream(gitpython.Git.CatFileContentStream):
    def __del__(self) -> None:
        """Read nothing more. GitPython would load all that is unread, even from a pipe that is closed."""


class ObjectCommands(gitpython.Git):
    """GitPython's reader of objects, whose `git cat-file` is started and logged like our other commands."""

    CatFileContentStream = _Stream

    def __init__(self, git: Git, *options: str) -> None:
        super().__init__(git.root)
        self._runner, self._options = git, options
        self._children: list[subprocess.Popen[bytes]] = []

    def execute(self, command: Sequence[str], **options: Any) -> Any:  # type: ignore[override]
        assert options.get("as_process"), "Run other commands with `Git.run`."
        self._children.append(self._runner.start(*self._options, *command[1:], stdin=True))
        return self.AutoInterrupt(self._children[-1], command)

    def _parse_object_header(self, header_line: str) -> tuple[str, str, int]:
        """Accept an id of any length. GitPython's own method refuses those of a SHA-256 repository."""
        match header_line.split():
            case [object_id, kind, size] if size.isdigit():
                return object_id, kind, int(size)
        raise ValueError("it is missing")

    def stop(self) -> str:
        """End every process that was started, and return what they printed on stderr."""
        complaints = b""
        while self._children:
            child = self._children.pop()
            child.kill()
            complaints += child.communicate()[1]
        self.clear_cache()
        return redact(complaints.decode(errors="replace").strip())


@contextmanager
def opened(git: Git, what: str) -> Iterator[gitpython.Repo]:
    """Open the repository for one block, in which a failure to read `what` raises `GitError`.

    A `Repo` can't be shared between threads, and keeps processes running. So each block has its own, and
    ends its processes. Its objects load lazily: don't let one leave the block.
    """
    commands = ObjectCommands(git)
    try:
        repo = gitpython.Repo(git.root, search_parent_directories=True, expand_vars=False)
        repo.git, repo.odb = commands, gitpython.GitCmdObjectDB(repo.odb.root_path(), commands)
        yield repo
    except READ_ERRORS as error:
        raise unreadable(what, commands.stop() or redact(str(error))) from None
    finally:
        commands.stop()


def unreadable(what: str, cause: str) -> GitError:
    return GitError(f"Couldn't read {what}: {cause}.", "Run git fsck, or fetch it again.")
