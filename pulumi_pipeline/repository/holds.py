"""Holds, kept as refs on origin: a push with a lease is an atomic compare-and-swap."""

import hashlib
import os
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from typing import Annotated

import msgspec
from msgspec import Meta, Struct

from pulumi_pipeline.model.durations import format_duration
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.repository.commits import read_object
from pulumi_pipeline.repository.git import NETWORK_TIMEOUT, Git, GitError, GitFailed
from pulumi_pipeline.repository.remote import (
    ORIGIN,
    OUR_REFS,
    RemoteRefs,
    fetch,
    list_remote,
    pushes_elsewhere,
    talk,
)
from pulumi_pipeline.system.debug_log import ignoring

HOLD_VERSION = 1

_Time = Annotated[datetime, Meta(tz=True)]
_PUSH = ("-c", "core.hooksPath=/dev/null", "push", "--quiet", "--no-verify", "--no-follow-tags")


def in_ci() -> bool:
    return os.environ.get("CI") == "true"


class Person(Struct, frozen=True):
    name: str
    email: str
    # CI often commits under a person's name, but it isn't that person.
    ci: bool = False

    def is_same(self, other: "Person") -> bool:
        return bool(self.email) and (self.email.lower(), self.ci) == (other.email.lower(), other.ci)

    def __str__(self) -> str:
        return f"{self.name} <{self.email}>{' in CI' if self.ci else ''}" if self.email else self.name


class Hold(Struct, frozen=True, kw_only=True):
    """A person's hold on one step.

    It is stored as JSON in the message of a commit with no files, so fields may only be added.
    """

    version: int = HOLD_VERSION
    step: str
    who: Person
    why: str
    since: _Time
    until: _Time | None = None
    # For the hold of a revert: it ends once the default branch has other files for the step than this commit.
    until_changed: str | None = None
    # The commit that the revert goes back to. If it is killed, nothing else records that.
    reverted_to: str | None = None

    @property
    def expired(self) -> bool:
        return self.until is not None and self.until <= datetime.now(UTC)

    def __str__(self) -> str:
        age = format_duration((datetime.now(UTC) - self.since).total_seconds())
        until = f", until {clock_time(self.until)}" if self.until else ""
        return f"held by {self.who} since {clock_time(self.since)} ({age} ago){until}: {self.why}"


def clock_time(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC"


def hold_ref(step: str) -> str:
    return f"{OUR_REFS}holds/{hashlib.sha256(os.fsencode(step)).hexdigest()}"


def current_person(git: Git) -> Person:
    email = os.environ.get("GIT_AUTHOR_EMAIL") or git.ask("config", "user.email") or ""
    name = os.environ.get("GIT_AUTHOR_NAME") or git.ask("config", "user.name") or email
    return Person(name, email, in_ci())


def who_runs(git: Git) -> str:
    """Name who is running this command, for the history. In CI, that is whoever started the job."""
    actors = (
        os.environ.get(name) for name in ("GITHUB_TRIGGERING_ACTOR", "GITHUB_ACTOR", "GITLAB_USER_LOGIN")
    )
    if actor := next(filter(None, actors), None):
        return f"{actor} through CI"
    person = current_person(git)
    return "CI" if person.ci else person.name


def read_holds(
    git: Git, refs: RemoteRefs, steps: Iterable[str], timeout: float = NETWORK_TIMEOUT
) -> dict[str, Hold]:
    """Return the unexpired holds on these steps, fetching any that this clone lacks."""
    held = {step: refs.tips[hold_ref(step)] for step in steps if hold_ref(step) in refs.tips}
    if not held:
        return {}
    # In a partial clone even this may call origin.
    here = git.run("rev-list", "--no-walk", "--ignore-missing", *held.values(), "--", timeout=timeout).split()
    missing = [hold_ref(step) for step, commit in held.items() if commit not in here]
    if missing:
        fetch(git, ORIGIN, *missing, timeout=timeout)
    holds = {step: _parse(git, step, commit) for step, commit in held.items()}
    return {step: hold for step, hold in holds.items() if not hold.expired}


def _parse(git: Git, step: str, commit: str) -> Hold:
    message = read_object(git, commit, "commit").partition(b"\n\n")[2]
    try:
        return msgspec.json.decode(message, type=Hold)
    except (msgspec.MsgspecError, UnicodeDecodeError, RecursionError):
        why = "its hold is in a format that this release can't read; upgrade pulumi-pipeline"
        return Hold(step=step, who=Person("someone", ""), why=why, since=datetime.now(UTC))


def swap_holds(git: Git, refs: RemoteRefs, holds: Mapping[str, Hold | None]) -> None:
    """Set or lift holds: all or none, and only if origin still has what `refs` showed."""
    tree = git.run("mktree", stdin=b"")
    new = {hold_ref(step): _commit(git, tree, hold) if hold else "" for step, hold in holds.items()}
    old = _tips(refs, new)
    if not pushes_elsewhere(git):
        _push(git, old, new)
        return
    # A mirror may refuse what origin took, and a fork may take what origin never sees.
    try:
        _push(git, old, new)
    except GitError as error:
        if error.status is None or _tips(list_remote(git), new) != new:
            raise
        return
    if _tips(list_remote(git), new) != new:
        with ignoring(GitError, doing="undoing a push of holds"):
            _push(git, new, old)
        raise PipelineError(
            "No hold was changed: this clone pushes to another repository than the origin that it fetches.",
            "Use a clone that pushes to origin itself. To see both addresses, run: git remote -v",
        )


def _tips(refs: RemoteRefs, names: Iterable[str]) -> dict[str, str]:
    """Return each ref's commit. One that doesn't exist gets "", as git writes it in a lease."""
    return {name: refs.tips.get(name, "") for name in names}


def _push(git: Git, old: Mapping[str, str], new: Mapping[str, str]) -> None:
    try:
        _push_with_leases(git, old, new, "--atomic")
    except GitFailed as error:
        if "does not support --atomic" not in error.said:
            raise
        _push_or_undo(git, old, new)


def _push_or_undo(git: Git, old: Mapping[str, str], new: Mapping[str, str]) -> None:
    """Push to a host that has no atomic push, and undo the refs that it took if it refuses others."""
    try:
        _push_with_leases(git, old, new)
    except GitError as error:
        try:
            taken = {ref: tip for ref, tip in _tips(list_remote(git), new).items() if tip == new[ref]}
            if taken:
                _push_with_leases(git, taken, {ref: old[ref] for ref in taken})
        except GitError:
            raise PipelineError(
                f"Origin takes no atomic push, and may have changed only some of the holds: {error.message}",
                "To see who holds what, run: pulumi-pipeline status",
            ) from None
        raise


def _push_with_leases(git: Git, old: Mapping[str, str], new: Mapping[str, str], *flags: str) -> None:
    leases = [f"--force-with-lease={ref}:{commit}" for ref, commit in old.items()]
    updates = [f"{commit}:{ref}" for ref, commit in new.items()]
    talk(git, ORIGIN, *_PUSH, *flags, "--no-signed", "--recurse-submodules=no", *leases, ORIGIN, *updates)


def _commit(git: Git, tree: str, hold: Hold) -> str:
    author = ("-c", f"user.name={hold.who.name}", "-c", f"user.email={hold.who.email}")
    fields = msgspec.structs.asdict(hold)
    if hold.until_changed is None:  # A person's hold is stored as it always was.
        del fields["until_changed"], fields["reverted_to"]
    try:
        return git.run(*author, "commit-tree", "--no-gpg-sign", tree, stdin=msgspec.json.encode(fields))
    except UnicodeEncodeError:
        raise PipelineError(
            f"The hold on {hold.step} has a name or reason that is not UTF-8 text.", "Use a UTF-8 locale."
        ) from None
    except GitError as error:
        raise PipelineError(f"The hold can't be written: {error}") from None
