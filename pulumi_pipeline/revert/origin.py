"""Gets commits from origin that this clone may lack. No branch of the clone is moved."""

import re

from pulumi_pipeline.repository.commits import resolve
from pulumi_pipeline.repository.git import NETWORK_TIMEOUT, Git, GitError
from pulumi_pipeline.repository.remote import ORIGIN, fetch, list_remote, remote_url
from pulumi_pipeline.system.debug_log import ignoring

_COMMIT_ID = re.compile("[0-9a-f]{40,64}")


def obtain(git: Git, commit: str, timeout: float = NETWORK_TIMEOUT) -> bool:
    """Tell whether the clone has a commit, after fetching it if need be.

    A shallow clone lacks old commits, and any clone may lack those of a branch that was squashed.
    """
    if not _COMMIT_ID.fullmatch(commit):
        return False
    if resolve(git, commit):
        return True
    with ignoring(GitError, doing="fetching a commit"):
        if remote_url(git):
            fetch(git, ORIGIN, commit, timeout=timeout)
    return resolve(git, commit) is not None


def default_tip(git: Git, timeout: float = NETWORK_TIMEOUT) -> str:
    """Return the commit that origin's default branch is at now, fetched. It raises if that can't be had."""
    refs = list_remote(git, timeout=timeout)
    tip = refs.branch_tip(refs.default_branch)
    if tip is None or not obtain(git, tip, timeout):
        raise GitError("Origin's default branch can't be fetched.")
    return tip
