import os
import subprocess
from pathlib import Path

import pytest


class Clone:
    """A real git repository."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def attempt(self, *arguments: str) -> subprocess.CompletedProcess[str]:
        return subprocess.run(
            ["git", *arguments], cwd=self.root, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def git(self, *arguments: str) -> str:
        done = self.attempt(*arguments)
        assert done.returncode == 0, done.stdout
        return done.stdout.strip()

    def write(self, path: str, content: str | bytes) -> None:
        file = self.root / path
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_bytes(content.encode() if isinstance(content, str) else content)

    def stage(self, path: str, content: str | bytes) -> None:
        self.write(path, content)
        self.git("add", "--", path)

    def commit(self, path: str, content: str | bytes, message: str = "Change a file") -> str:
        self.stage(path, content)
        self.git("commit", "--no-verify", "-qm", message)
        return self.git("rev-parse", "HEAD")

    def add_remote(self, name: str = "origin") -> "Clone":
        remote = self.root.with_name(f"{name}.git")
        self.git("init", "-q", "--bare", str(remote))
        self.git("remote", "add", name, str(remote))
        return Clone(remote)

    def add_worktree(self, branch: str) -> "Clone":
        folder = self.root.with_name(branch)
        self.git("worktree", "add", "-qb", branch, str(folder))
        return Clone(folder)


@pytest.fixture
def clone(tmp_path, monkeypatch):
    for name in [name for name in os.environ if name.startswith(("GIT_", "PRE_COMMIT", "SKIP"))]:
        monkeypatch.delenv(name)
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", os.devnull)
    monkeypatch.setenv("GIT_CONFIG_NOSYSTEM", "1")
    for role in ("AUTHOR", "COMMITTER"):
        monkeypatch.setenv(f"GIT_{role}_NAME", "Test")
        monkeypatch.setenv(f"GIT_{role}_EMAIL", "test@example.com")
    clone = Clone(tmp_path / "clone")
    clone.root.mkdir()
    clone.git("init", "-qb", "main")
    monkeypatch.chdir(clone.root)
    return clone
