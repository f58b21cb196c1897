"""Reads, takes and lifts holds."""

from collections.abc import Iterable, Sequence
from datetime import UTC, datetime, timedelta

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.repository.git import NETWORK_TIMEOUT, Git, GitError
from pulumi_pipeline.repository.holds import Hold, current_person, hold_ref, read_holds, swap_holds
from pulumi_pipeline.repository.remote import RemoteRefs, list_remote, remote_url


def holds_on(git: Git | None, steps: Iterable[str], timeout: float = NETWORK_TIMEOUT) -> dict[str, Hold]:
    """No origin means no holds. One that can't be read raises."""
    if git is None or remote_url(git) is None:
        return {}
    return read_holds(git, list_remote(git, timeout=timeout), steps)


def take(git: Git | None, steps: Sequence[str], why: str, seconds: float, *, dry: bool) -> list[Hold]:
    """Hold all of the steps or none. Gives the other people's holds that stood in the way."""
    git = _with_origin(git)
    me = current_person(git)
    if not me.email:
        raise PipelineError(
            "A hold says who took it, and git doesn't know you.", "Run: git config user.email YOU"
        )
    now = datetime.now(UTC).replace(microsecond=0)
    until = now + timedelta(seconds=seconds) if seconds else None
    wanted = {step: Hold(step=step, who=me, why=why, since=now, until=until) for step in steps}
    return _swap(git, list_remote(git), dict(wanted), force=False, dry=dry)


def lift(git: Git | None, steps: Sequence[str], *, force: bool, dry: bool) -> tuple[list[Hold], list[Hold]]:
    """Lift all of the steps' holds or none. Gives the holds that there were, and those in the way."""
    git = _with_origin(git)
    refs = list_remote(git)
    held = list(read_holds(git, refs, steps).values())
    return held, _swap(
        git, refs, {step: None for step in steps if hold_ref(step) in refs.tips}, force=force, dry=dry
    )


def _swap(
    git: Git, refs: RemoteRefs, wanted: dict[str, Hold | None], *, force: bool, dry: bool
) -> list[Hold]:
    def others(seen: RemoteRefs) -> list[Hold]:
        me = current_person(git)
        return [hold for hold in read_holds(git, seen, wanted).values() if not hold.who.is_same(me)]

    in_the_way = [] if force else others(refs)
    if in_the_way or dry or not wanted:
        return in_the_way
    try:
        swap_holds(git, refs, wanted)
    except GitError as error:
        # The lease is lost when someone else got there first.
        in_the_way = others(list_remote(git))
        if not in_the_way or force:
            raise PipelineError(
                f"Origin didn't take the change: {error.message}",
                "You need the right to push to refs/pulumi-pipeline/. If you have it, try again.",
            ) from None
    return in_the_way


def _with_origin(git: Git | None) -> Git:
    if git is None or remote_url(git) is None:
        raise PipelineError("Holds are kept on origin, and there is none.", "Run: git remote add origin URL")
    return git
