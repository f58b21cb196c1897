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
from pulumi_pipeline.rollout.standing import has_taken_effect

_MOST_COMMITS_SEARCHED = 200


def is_good(update: Update) -> bool:
    return update.kind == "update" and update.succeeded and not (update.targeted or update.unchecked)


def _has_applied_all(update: Update) -> bool:
    """Tell whether an update is good, but for any deletes that it left to a cutover's second phase."""
    return is_good(update) or (update.is_mid_cutover and not (update.targeted or update.unchecked))


def is_revert(update: Update) -> bool:
    return update.run is not None and update.run.action == "revert"


class Applies:
    """Each method that returns an update returns a good apply, and never the update of a revert.

    A cutover's first phase is one too if it worked, since a bake may keep it from ending for days.
    """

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

    @cached_property
    def may_have_been_killed(self) -> bool:
        """Whether an update may have run since the last one on record.

        A killed update leaves no entry, and the refresh that clears up after it hides its other signs.
        """
        inventory = self._deployed.inventory
        newest = next((each for each in self._history if not each.is_annotation), None)
        return bool(
            newest != self.last
            or inventory.summary(self.stack).unfinished
            or inventory.has_unrecorded_write(self.stack)
        )

    def still_runs(self, update: Update) -> bool:
        """Tell whether the stack runs the files of this apply now, with nothing left to put right."""
        last = self.last
        if last is None or self.may_have_been_killed:
            return False
        is_sound = self.is_whole or (self._has_worked(last) and not is_revert(last))
        return is_sound and (self.are_alike(update, last) or (self.is_whole and update is self.latest()))

    def latest(self) -> Update | None:
        return next(self._standing(), None)

    def previous(self) -> Update | None:
        """Return the last good apply of other files. After a failure, return the last good apply of any."""
        standing = (each for each in self._standing() if not self._is_first_phase_of(each, self.last))
        latest = next(standing, None)
        if latest is None or not self.is_whole:
            return latest
        return next((each for each in standing if not self.are_alike(each, latest)), None)

    def before(self, run: str, *, this_run_only: bool = False) -> Update | None:
        """Return the last good apply before a run, or an older one if a revert has gone further back.

        If the run went on with an earlier run's cutover, that is undone too, unless `this_run_only`.
        """

        def is_of_run(update: Update) -> bool:
            return run_id(self.stack.id, update) == run

        older = dropwhile(is_of_run, dropwhile(lambda each: not is_of_run(each), self._changes()))
        first = next(older, None)
        if first is None:
            return None
        newer = {id(each) for each in takewhile(lambda each: each is not first, self._changes())}
        own = None if this_run_only else next(filter(is_of_run, self._changes()))
        earlier = (each for each in self._standing() if id(each) not in newer)
        return next((each for each in earlier if not self._is_first_phase_of(each, own)), None)

    def without(self, runs: Collection[str]) -> Update | None:
        """Return the last good apply that none of these runs made."""
        return next((each for each in self._standing() if run_id(self.stack.id, each) not in runs), None)

    def of_commit(self, commit: str) -> Update | None:
        """Return a good apply of this commit, or else of another commit with the same files for the stack."""
        good = [each for each in self._changes() if self._has_worked(each) and not is_revert(each)]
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
            applied = self._files.applied_digests(self.stack, update) if has_taken_effect(update) else None
            if applied and applied.program == program:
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

    def _has_worked(self, update: Update) -> bool:
        """Tell whether an update is good, or is a first phase that worked.

        Pulumi records every first phase as failed. So the evidence is its own pass, if it has a check, and
        that each stack that it waited for has followed it.
        """
        if is_good(update):
            return True
        run = update.run
        if run is None or not _has_applied_all(update):
            return False
        awaited = self._deployed.pipeline.stacks_among(run.awaited.splitlines())
        return bool(awaited or update.passed) and all(self._has_followed(each, update) for each in awaited)

    def _has_followed(self, consumer: Stack, first_phase: Update) -> bool:
        """Tell whether a consumer had a good deploy after a first phase, and before our next release."""
        newer = takewhile(lambda each: each.time > first_phase.time, self._changes())
        ends = [each.time for each in newer if not self.are_alike(each, first_phase)]
        changes = self._deployed.inventory.history(consumer).changes()
        return any(
            _has_applied_all(each) and not is_revert(each) and all(each.time <= end for end in ends)
            for each in takewhile(lambda each: each.time >= first_phase.time, changes)
        )

    def _is_first_phase_of(self, update: Update, deploy: Update | None) -> bool:
        """Tell whether an update is a first phase of the release that a deploy applied."""
        return (
            update.is_mid_cutover
            and deploy is not None
            and not is_revert(deploy)
            and self.are_alike(update, deploy)
        )

    def _changes(self) -> Iterator[Update]:
        """Yield the history's updates and destroys, as the same objects each time."""
        for number, update in enumerate(self._history.changes()):
            yield self._seen.setdefault(number, update)

    def _standing(self) -> Iterator[Update]:
        """Yield the good applies, newest first, leaving out the files that a revert has undone."""
        return (each for each, is_undone in self._deploys() if not is_undone and self._has_worked(each))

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
            elif self._has_worked(update) and self._was_the_target(update, revert):
                revert = None
                yield update, False
            else:
                undone.append(update)
                yield update, True

    def _was_the_target(self, update: Update, revert: Update) -> bool:
        return (update.commit == revert.commit and not update.dirty) or self.are_alike(update, revert)
