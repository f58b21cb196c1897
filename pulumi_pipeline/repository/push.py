"""The push that pre-commit describes: the commits that it sends, and the paths that they change."""

import os
from collections.abc import Mapping, Sequence
from typing import NamedTuple

from pulumi_pipeline.repository.commits import blobs_at, is_ancestor, resolve
from pulumi_pipeline.repository.git import Git, GitError
from pulumi_pipeline.repository.published import range_revisions
from pulumi_pipeline.repository.published_objects import AS_STORED


class Push(NamedTuple):
    commit: str
    paths: list[str]


def pushed_revisions(git: Git, environment: Mapping[str, str]) -> list[str]:
    """Return the `rev-list` arguments for the commits that the remote lacks.

    Outside a push, those are the commits of HEAD that no remote has.
    """
    tip, base, remote = _tip_base_and_remote(environment)
    revisions = range_revisions(git, f"{base}..{tip}" if base else tip)
    if remote:
        # Its other branches are published already, and merging one of them adds nothing.
        return [*revisions, "--not", f"--remotes={remote}/*"]
    return revisions if base else [*revisions, "--not", "--remotes"]


def read_push(git: Git, environment: Mapping[str, str]) -> Push:
    """Return the commit being pushed and the paths that the push changes.

    Outside a push, the commits of HEAD that no remote has are taken.
    """
    name, base, remote = _tip_base_and_remote(environment)
    tip = resolve(git, name)
    if tip is None:
        raise GitError(f"{name} is no commit in this clone, so there is no push to preview.")
    if not base:
        paths = blobs_at(git, tip) if remote else _paths_changed_by(git, pushed_revisions(git, environment))
        return Push(tip, sorted(paths))
    revisions = range_revisions(git, f"{base}..{tip}")
    # What a rebase or a merge brings in from the default branch is other people's change.
    default = _default_tip(git, remote) if remote else None
    if default and not is_ancestor(git, tip, default):
        revisions.append(f"^{default}")
    return Push(tip, _paths_changed_by(git, revisions))


def _tip_base_and_remote(environment: Mapping[str, str]) -> tuple[str, str | None, str | None]:
    """Read the push from pre-commit's variables.

    A push of the root commit has no base, and a run by hand has no remote.
    """
    tip = environment.get("PRE_COMMIT_TO_REF") or environment.get("PRE_COMMIT_LOCAL_BRANCH") or "HEAD"
    return tip, environment.get("PRE_COMMIT_FROM_REF"), environment.get("PRE_COMMIT_REMOTE_NAME")


def _paths_changed_by(git: Git, revisions: Sequence[str]) -> list[str]:
    """List each path that one of the commits adds, edits or deletes.

    A merge counts only for what neither side had.
    """
    commits = git.read(AS_STORED, "rev-list", *revisions, "--")
    flags = ("--stdin", "-r", "-c", "-z", "--root", "--name-only", "--no-commit-id", "--no-renames")
    names = git.read(AS_STORED, "diff-tree", *flags, "--ignore-submodules=none", stdin=commits)
    return sorted(set(os.fsdecode(names).split("\0")) - {""})


def _default_tip(git: Git, remote: str) -> str | None:
    """Return the tip of the remote's default branch, as this clone last fetched it."""
    tips = (resolve(git, f"refs/remotes/{remote}/{branch}") for branch in ("HEAD", "main", "master"))
    return next(filter(None, tips), None)
