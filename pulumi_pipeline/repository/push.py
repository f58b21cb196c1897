"""The push that pre-commit describes: the commit that it sends, and the paths that it changes."""

from collections.abc import Mapping
from typing import NamedTuple

from pulumi_pipeline.repository.commits import blobs_at, is_ancestor, resolve
from pulumi_pipeline.repository.git import Git, GitError
from pulumi_pipeline.repository.published import paths_changed_by, pushed_revisions, range_revisions


class Push(NamedTuple):
    commit: str
    paths: list[str]


def read_push(git: Git, environment: Mapping[str, str]) -> Push:
    """Outside a push, it is the commits of HEAD that no remote has."""
    name = environment.get("PRE_COMMIT_TO_REF") or environment.get("PRE_COMMIT_LOCAL_BRANCH") or "HEAD"
    base, remote = environment.get("PRE_COMMIT_FROM_REF"), environment.get("PRE_COMMIT_REMOTE_NAME")
    tip = resolve(git, name)
    if tip is None:
        raise GitError(f"{name} is no commit in this clone, so there is no push to preview.")
    if not base:
        # pre-commit gives no base for a push that includes the root commit.
        paths = blobs_at(git, tip) if remote else paths_changed_by(git, pushed_revisions(git, environment))
        return Push(tip, sorted(paths))
    revisions = range_revisions(git, f"{base}..{tip}")
    # What a rebase or a merge brings in from the default branch is other people's change.
    default = _default_tip(git, remote) if remote else None
    if default and not is_ancestor(git, tip, default):
        revisions.append(f"^{default}")
    return Push(tip, paths_changed_by(git, revisions))


def _default_tip(git: Git, remote: str) -> str | None:
    """As this clone last saw it."""
    tips = (resolve(git, f"refs/remotes/{remote}/{branch}") for branch in ("HEAD", "main", "master"))
    return next(filter(None, tips), None)
