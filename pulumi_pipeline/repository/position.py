"""Where HEAD stands against its upstream and origin's default branch, as the remotes have them now."""

from msgspec import Struct

from pulumi_pipeline.repository.commits import current_branch, is_ancestor, is_shallow, resolve, upstream_of
from pulumi_pipeline.repository.git import Git, GitError
from pulumi_pipeline.repository.remote import ORIGIN, default_branch, fetch, list_remote, remote_url
from pulumi_pipeline.system.debug_log import ignoring


class Position(Struct, frozen=True, kw_only=True):
    # None when HEAD is detached.
    branch: str | None = None
    upstream: str | None = None
    # Why the rest couldn't be found out.
    unverifiable: str | None = None
    # The remote has deleted it, as after a merge.
    upstream_is_gone: bool = False
    behind: bool = False
    ahead: bool = False
    # None in a shallow clone, where git's count would be wrong.
    commits_behind: int | None = None
    default_branch: str | None = None
    at_default_tip: bool = False
    has_default_tip: bool = False


def read_position(git: Git) -> Position:
    branch, head = current_branch(git), resolve(git, "HEAD")
    if head is None:
        return Position(branch=branch, unverifiable="it has no commit yet")
    try:
        remote, tracked = upstream_of(git, branch) if branch else (ORIGIN, None)
    except GitError as error:
        return Position(branch=branch, unverifiable=error.message.rstrip("."))
    if branch and (remote in (None, ".") or tracked is None):
        return Position(branch=branch, default_branch=default_branch(git))
    assert remote is not None
    upstream = tracked and f"{remote}/{tracked.removeprefix('refs/heads/')}"
    if remote_url(git, remote) is None:
        # A branch may track a bare URL, which is never printed.
        lacking = (
            f"it has no remote named {ORIGIN}" if remote == ORIGIN else "its upstream is on no named remote"
        )
        return Position(branch=branch, unverifiable=lacking)
    try:
        refs = list_remote(git, remote)
        origin = list_remote(git) if remote != ORIGIN and remote_url(git) else refs
    except GitError as error:
        return Position(branch=branch, upstream=upstream, unverifiable=error.message.rstrip("."))
    default_tip = origin.branch_tip(origin.default_branch)
    tip = refs.tips.get(tracked) if tracked else head
    if tip is None:
        return Position(
            branch=branch, upstream=upstream, upstream_is_gone=True, default_branch=origin.default_branch
        )
    behind = not is_ancestor(git, tip, head)
    return Position(
        branch=branch,
        upstream=upstream,
        behind=behind,
        ahead=tip != head and not behind,
        commits_behind=_count_behind(git, remote, tracked, tip) if behind and tracked else None,
        default_branch=origin.default_branch,
        at_default_tip=default_tip == head,
        has_default_tip=default_tip is not None and is_ancestor(git, default_tip, head),
    )


def _count_behind(git: Git, remote: str, tracked: str, tip: str) -> int | None:
    with ignoring(GitError, doing="counting the commits that HEAD lacks"):
        if not is_shallow(git):
            fetch(git, remote, tracked)
            return int(git.run("rev-list", "--count", f"HEAD..{tip}"))
    return None
