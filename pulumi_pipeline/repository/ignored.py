"""What git ignores, asked from inside a folder."""

import os
import subprocess
from pathlib import Path

from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.repository.git import LOCAL_VARIABLES, GitError


def ignored_paths(directory: Path) -> list[str]:
    """From `directory`. A folder that is wholly ignored stands once, with a final slash."""
    try:
        done = subprocess.run(
            ["git", "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"],
            cwd=directory,
            # A hook's GIT_DIR would make git take `directory` for the top of the work tree.
            env={name: value for name, value in os.environ.items() if name not in LOCAL_VARIABLES},
            stdin=subprocess.DEVNULL,
            capture_output=True,
        )
    except FileNotFoundError:
        raise GitError("git is not installed, or not on PATH.", "Install git 2.31 or newer.") from None
    if done.returncode:
        raise GitError(f"git ls-files failed: {redact(done.stderr.decode(errors='replace').strip())}")
    return os.fsdecode(done.stdout).split("\0")[:-1]
