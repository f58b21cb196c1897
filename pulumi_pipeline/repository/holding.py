"""Reads, takes and lifts holds."""

import time
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import UTC, datetime
from typing import Literal, TypeVar

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.repository.git import NETWORK_TIMEOUT, Git, GitError
from pulumi_pipeline.repository.holds import Hold, current_person, hold_ref, read_holds, swap_holds
from pulumi_pipeline.repository.remote import OUR_REFS, RemoteRefs, list_remote, remote_url

T = TypeVar("T")
# What a release does about holds that aren't one's own.
Others = Literal["leave", "refuse", "lift"]

_PAUSES = (0.2, 1.0)


def holds_on(git: Git | None, steps: Iterable[str], timeout: float = NETWORK_TIMEOUT) -> dict[str, Hold]:
    """Return the holds in force on these steps.

    With no origin there are none; an origin that can't be read raises.
    """
    if git is None or remote_url(git) is None:
        return {}
    wanted = list(steps)
    return _with_fresh_refs(git, lambda refs: read_holds(git, refs, wanted, timeout), timeout)


def take(git: Git | None, steps: Sequence[str], why: str, until: datetime | None, *, dry: bool) -> list[Hold]:
    """Hold all of the steps or none. Return the other people's holds that stood in the way."""
    git = _with_origin(git)
    me = current_person(git)
    if not me.email:
        raise PipelineError(
            "A hold says who took it, and git doesn't know you.", "Run: git config user.email YOUR-ADDRESS"
        )
    now = datetime.now(UTC).replace(microsecond=0)

    def swap(refs: RemoteRefs) -> list[Hold]:
        held = {step: hold for step, hold in read_holds(git, refs, steps).items() if not hold.until_changed}
        in_the_way = [hold for hold in held.values() if not hold.who.is_same(me)]
        if not (in_the_way or dry):
            since = {step: held[step].since if step in held else now for step in steps}
            wanted = [
                Hold(step=step, who=me, why=redact(why), since=since[step], until=until) for step in steps
            ]
            swap_holds(git, refs, {hold.step: hold for hold in wanted})
        return in_the_way

    return _change(git, swap)


def lift(
    git: Git | None, steps: Collection[str], others: Others, *, dry: bool
) -> tuple[list[Hold], list[Hold]]:
    """Lift all of the holds or none. Return those lifted, and those that stood in the way."""
    git = _with_origin(git)
    me = current_person(git)

    def swap(refs: RemoteRefs) -> tuple[list[Hold], list[Hold]]:
        held = read_holds(git, refs, steps)
        kept = {step: hold for step, hold in held.items() if others != "lift" and not hold.who.is_same(me)}
        if kept and others == "refuse":
            return [], list(kept.values())
        # Expired holds go too.
        going = [step for step in steps if hold_ref(step) in refs.tips and step not in kept]
        if going and not dry:
            swap_holds(git, refs, dict.fromkeys(going))
        return [held[step] for step in going if step in held], []

    return _change(git, swap)


def set_revert_hold(git: Git, step: str, hold: Hold | None) -> Hold | None:
    """Set or lift the hold of a revert. Return a person's hold that is there instead, which is left alone."""

    def swap(refs: RemoteRefs) -> Hold | None:
        held = read_holds(git, refs, [step]).get(step)
        if held and not held.until_changed:
            return held
        if hold or held:
            swap_holds(git, refs, {step: hold})
        return None

    return _change(git, swap)


def lift_ended(git: Git, hold: Hold) -> None:
    """Lift this very hold, unless another has taken its place."""

    def swap(refs: RemoteRefs) -> None:
        if read_holds(git, refs, [hold.step]).get(hold.step) == hold:
            swap_holds(git, refs, {hold.step: None})

    _change(git, swap)


def _change(git: Git, swap: Callable[[RemoteRefs], T]) -> T:
    try:
        return _with_fresh_refs(git, swap)
    except GitError as error:
        raise PipelineError(
            f"Origin's holds can't be changed: {error.message}",
            f"Origin must answer, and let you push to {OUR_REFS}. To see who holds what, run: "
            "pulumi-pipeline status",
        ) from None


def _with_fresh_refs(git: Git, act: Callable[[RemoteRefs], T], timeout: float = NETWORK_TIMEOUT) -> T:
    """Call `act` with origin's refs, and list them again if it fails.

    A hold that changes after it was listed makes a fetch or a push fail.
    """
    for pause in _PAUSES:
        refs = list_remote(git, timeout=timeout)
        try:
            return act(refs)
        except GitError as error:
            if error.status is None:  # It timed out.
                raise
        time.sleep(pause)
    return act(list_remote(git, timeout=timeout))


def _with_origin(git: Git | None) -> Git:
    if git is None or remote_url(git) is None:
        raise PipelineError("Holds are kept on origin, and there is none.", "Run: git remote add origin URL")
    return git
