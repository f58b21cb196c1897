"""Reads from one stack's history which good applies it can go back to, and which commits hold their files."""

from collections.abc import Collection, Iterator
from functools import cached_property
from itertools import dropwhile, takewhile

from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.deployed.runs import run_id
from pulumi_pipeline.model.history import Digests, Update
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.repository import commits
from pulumi_pipeline.revert.origin import obtain

_MOST_COMMITS_SEARCHED = 200


def is_good(update: Update) -> bool:
    return update.kind == "update" and update.succeeded and not (update.targeted or update.unchecked)


def is_revert(update: Update) -> bool:
    return update.run is not None and update.run.action == "revert"


class Applies:
    """Each method that returns an update returns a good apply, and never the update of a revert."""

    def __init__(self, deployed: Deployed, stack: Stack) -> None:
        self.stack = stack
        self._deployed = deployed
        self._files = deployed.files
        self._history = deployed.inventory.history(stack)
        self._seen: dict[int, Update] = {}

    @cached_property
    def last(self) -> Update | None:
        return self._history.last_change()

    @cached_property
    def is_whole(self) -> bool:
        """Whether the stack stands as a good apply left it. A killed update isn't in the history."""
        return (
            self.last is not None and is_good(self.last) and not self._deployed.was_left_halfway(self.stack)
        )

    def latest(self) -> Update | None:
        return next(self._standing(), None)

    def previous(self) -> Update | None:
        """Return the last good apply of other files. After a failure, return the last good apply of any."""
        standing = self._standing()
        latest = next(standing, None)
        if latest is None or not self.is_whole:
            return latest
        return next((each for each in standing if not self.are_alike(each, latest)), None)

    def before(self, run: str) -> Update | None:
        """Return the last good apply before a run, or an older one if a revert has gone further back."""

        def is_of_run(update: Update) -> bool:
            return run_id(self.stack.id, update) == run

        older = dropwhile(is_of_run, dropwhile(lambda each: not is_of_run(each), self._changes()))
        first = next(older, None)
        if first is None:
            return None
        newer = {id(each) for each in takewhile(lambda each: each is not first, self._changes())}
        return next((each for each in self._standing() if id(each) not in newer), None)

    def without(self, runs: Collection[str]) -> Update | None:
        """Return the last good apply that none of these runs made."""
        return next((each for each in self._standing() if run_id(self.stack.id, each) not in runs), None)

    def of_commit(self, commit: str) -> Update | None:
        """Return a good apply of this commit, or else of another commit with the same files for the stack."""
        good = [each for each in self._changes() if is_good(each) and not is_revert(each)]
        exact = (each for each in good if each.commit == commit and not each.dirty)
        alike = (
            each
            for each in good
            if (applied := self.digests(each)) and self._files.is_committed_as(self.stack, applied, commit)
        )
        return next(exact, None) or next(alike, None)

    def undone_by(self, target: Update) -> list[Update]:
        """Return the deploys and destroys that came after an apply, and did anything but repeat its files."""
        newer = takewhile(lambda each: each is not target, self._changes())
        return [each for each in newer if not (is_revert(each) or self.are_alike(each, target))]

    def has_reverted(self, program: str) -> bool:
        """Tell whether the stack has applied this program, and a revert has undone every such apply."""
        found = False
        for update, is_undone in self._deploys():
            applied = self._files.applied_digests(self.stack, update) if update.kind == "update" else None
            if applied and applied.program == program and update.result == "succeeded":
                if not is_undone:
                    return False
                found = True
        return found

    def digests(self, update: Update) -> Digests | None:
        if update.kind != "update":
            return None
        if not (update.digests or update.dirty):
            obtain(self._files.git, update.commit)
        return self._files.applied_digests(self.stack, update)

    def are_alike(self, one: Update, other: Update) -> bool:
        """Tell whether two updates are known to have applied the same files."""
        first, second = self.digests(one), self.digests(other)
        if first is None or second is None or first.config != second.config:
            return False
        if first.program == second.program:
            return True
        # What counts as a stack's files may have changed between the two, as when `watch` gains a path.
        if not all(not each.dirty and commits.resolve(self._files.git, each.commit) for each in (one, other)):
            return False
        ours, theirs = (self._files.tree_at(each.commit).digests(self.stack) for each in (one, other))
        return ours.program == theirs.program

    def commit_of(self, update: Update) -> str | None:
        """Return a commit with the files of an apply, which may have been committed or squashed since."""
        git, files, stack = self._files.git, self._files, self.stack
        if not update.dirty and obtain(git, update.commit):
            return update.commit
        if update.digests is None:
            return None
        paths = self._deployed.pipeline.files.roots(stack)
        touching = commits.commits_touching(git, "--all", paths, _MOST_COMMITS_SEARCHED)
        return next((each for each in touching if files.is_committed_as(stack, update.digests, each)), None)

    def _changes(self) -> Iterator[Update]:
        """Yield the history's updates and destroys, as the same objects each time."""
        for number, update in enumerate(self._history.changes()):
            yield self._seen.setdefault(number, update)

    def _standing(self) -> Iterator[Update]:
        """Yield the good applies, newest first, leaving out the files that a revert has undone."""
        return (update for update, is_undone in self._deploys() if is_good(update) and not is_undone)

    def _deploys(self) -> Iterator[tuple[Update, bool]]:
        """Yield each update but those of reverts, newest first, and whether a revert has undone its files.

        A revert stands for the apply that it went back to, so a second one goes on from there.
        """
        undone: list[Update] = []
        revert = None
        for update in self._changes():
            if is_revert(update):
                revert = revert or update
            elif revert is None:
                yield update, any(self.are_alike(update, each) for each in undone)
            elif is_good(update) and self._was_the_target(update, revert):
                revert = None
                yield update, False
            else:
                undone.append(update)
                yield update, True

    def _was_the_target(self, update: Update, revert: Update) -> bool:
        return (update.commit == revert.commit and not update.dirty) or self.are_alike(update, revert)
