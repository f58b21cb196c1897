"""Finds a change's edits to the files that set the gates, and that therefore judge the change itself."""

import hashlib
import os
import re
import sys
from pathlib import Path

from pulumi_pipeline.model.ids import matches_scope
from pulumi_pipeline.repository.commits import paths_between
from pulumi_pipeline.repository.git import Git
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE
from pulumi_pipeline.workspace.discovery.estate import Estate

_ALWAYS = (
    CONFIG_FILE,
    "tasks.py",
    "tasks/*",
    "invoke.*",
    ".github/workflows/*",
    ".gitlab-ci.yml",
    ".gitlab/*.yml",
)
_ONLY_THE_EDIT = ("--unified=0", "--text", "--no-color", "--no-ext-diff", "--no-textconv", "--no-renames")


def gate_edits(git: Git, estate: Estate | None, old: str, new: str) -> dict[str, str]:
    """Map each such file that differs between the commits to a digest of the lines added and removed.

    The digest is the same after a rebase or a squash. Besides the config, `tasks.py` and the CI files, this
    takes the modules that this process has imported, the policy packs, and the files that a `verify` command
    names. `estate` is None if the config can't be loaded.
    """
    settings = estate.config.settings.values() if estate else ()
    globs = [*_ALWAYS, *(f"{os.path.normpath(pack)}/*" for each in settings for pack in each.policy_packs)]
    named = _imported_from(git.root) | (_named_by_checks(estate) if estate else set())
    return {
        path: _digest(git, old, new, path)
        for path in paths_between(git, old, new)
        if path in named or any(matches_scope(glob, path) for glob in globs)
    }


def _named_by_checks(estate: Estate) -> set[str]:
    """Take each word of a stack's `verify` command for a path from its project's folder."""
    return {
        os.path.relpath(stack.project.directory / word, estate.root)
        for stack in estate.stacks.values()
        for word in re.findall(r"""[^\s'"=]+""", estate.config.settings_for(stack.id).verify)
    }


def _imported_from(root: Path) -> set[str]:
    names = (getattr(module, "__dict__", {}).get("__file__") for module in list(sys.modules.values()))
    return {os.path.relpath(name, root) for name in names if isinstance(name, str)}


def _digest(git: Git, old: str, new: str, path: str) -> str:
    diff = git.read("--literal-pathspecs", "diff", *_ONLY_THE_EDIT, old, new, "--", path)
    lines = (line for line in diff.partition(b"\n@@")[2].split(b"\n") if line[:1] in (b"+", b"-"))
    return hashlib.sha256(b"\n".join(lines)).hexdigest()[:16]
