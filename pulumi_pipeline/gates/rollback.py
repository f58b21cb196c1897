"""The `rollback` gate refuses a deploy that would undo an update whose change this checkout lacks."""

import re
from collections.abc import Iterable, Iterator

from msgspec import Struct

from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.gates.gate import Gate, Objection, Subject, cannot_check, warning
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.history import Digests, Update
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.wording import command
from pulumi_pipeline.repository import commits
from pulumi_pipeline.repository.git import GitError
from pulumi_pipeline.repository.remote import ORIGIN, fetch, list_remote, remote_url
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.system.debug_log import ignoring
from pulumi_pipeline.workspace.changes.attribution import DEEPEN

_MOST_COMMITS_SEARCHED = 200
_MOST_PATHS_SEARCHED = 1000
_COMMIT_ID = re.compile("[0-9a-f]{40,64}")
_ASK = "Ask its author. To deploy anyway, pass: --allow rollback"


class Unseen(Struct, frozen=True):
    """A stack's last update, whose change wasn't found in HEAD's history."""

    update: Update
    descends_from_head: bool = False
    on_default_branch: bool = False
    # Why HEAD's history may have the change all the same, and what to do about it.
    doubt: str | None = None


class Rollback(Gate):
    name = "rollback"
    actions = ("deploy",)
    moments = ("plan",)
    only_stacks = True

    def __init__(self, context: RunContext) -> None:
        super().__init__(context)
        self._last_updates = LastUpdates(context.deployed)

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        step, stack = subject.step, self.pipeline.stacks[subject.step.id]
        if step.planned.new_stack_in:
            return None
        with self.lock:  # The search shares its trees, and may fetch.
            unseen = attempt(lambda: self._last_updates.unseen(stack))
        if isinstance(unseen, PipelineError):
            return [cannot_check(f"The last update of {step.id} can't be checked: {unseen}", step.protected)]
        if unseen is None and step.applied:
            return None  # The last update is this run's own, so the first verdict stands, with any waiver.
        return objections(step.id, unseen, step.protected)

    def only_warns(self, subject: Subject) -> bool:
        return super().only_warns(subject) or self.is_personal(subject.step)


def objections(step: str, unseen: Unseen | None, protected: bool) -> Iterator[Objection]:
    """Refuse or warn of undoing the `unseen` update, by where it came from. With None, yield nothing."""
    if unseen is None:
        return
    update = unseen.update
    where = f"{update.commit[:8] or 'no commit'}{f' on {update.branch}' if update.branch else ''}"
    edits = " with uncommitted changes" if update.dirty else ""
    seen = f"{step} was last applied from {where}{edits}, by {update.author or 'an unknown author'}"
    undone = f"{seen}. HEAD never took that change in, so this deploy would undo it."
    back = command("revert", [step], "--to", "HEAD")
    if unseen.on_default_branch:
        yield Objection(
            f"{undone} It is on origin's default branch. To go back on purpose, use `{back}`. "
            "Otherwise run: git pull origin HEAD"
        )
    elif unseen.descends_from_head:
        yield Objection(
            f"{undone} That commit is newer than HEAD. Deploy from it, or merge it first; to undo it on "
            f"purpose, pass --allow rollback. If it has applied HEAD before, go back with: {back}"
        )
    elif unseen.doubt:
        yield cannot_check(f"{seen}. Whether this deploy undoes it can't be told: {unseen.doubt}", protected)
    elif protected:
        yield Objection(
            f"{undone} It may be a hotfix. Merge it first; to undo it on purpose, pass: --allow rollback"
        )
    else:
        yield warning(undone)


class LastUpdates:
    """Finds out whether this checkout has what a stack's last update applied."""

    def __init__(self, deployed: Deployed) -> None:
        self._pipeline = deployed.pipeline
        self._inventory = deployed.inventory
        self._files = deployed.files
        self._has_fetched = False
        self._origin_answers = False
        self._default_tip: str | None = None

    def unseen(self, stack: Stack) -> Unseen | None:
        """Return the last update, if it applied a change that HEAD never took in."""
        changes = self._inventory.history(stack).changes()
        update = next((each for each in changes if each.kind == "update" or not each.targeted), None)
        if update is None or update.kind != "update" or update.digests == self._files.digests(stack):
            return None
        git = self._files.git
        if update.commit and commits.is_ancestor(git, update.commit, "HEAD"):
            return self._unseen_edits(stack, update) if update.dirty else None
        commit = self._find_commit(stack, update)
        applied = self._files.applied_digests(stack, update)
        if applied and self._was_taken_in(stack, applied, commit):
            return None
        doubt = self._doubt(applied, commit)
        if commit is None:
            return Unseen(update, doubt=doubt)
        # In a shallow clone, a commit on the default branch may lie just past the end of HEAD's history.
        on_default = (
            self._default_tip is not None
            and commits.merge_base(git, commit, "HEAD") is not None
            and commits.is_ancestor(git, commit, self._default_tip)
        )
        return Unseen(update, commits.is_ancestor(git, "HEAD", commit), on_default, doubt)

    def _unseen_edits(self, stack: Stack, update: Update) -> Unseen | None:
        """Return an update that was made with uncommitted edits, unless HEAD's history has those by now."""
        if update.digests and self._search(stack, update.digests, "HEAD"):
            return None
        return Unseen(update, doubt=self._doubt(update.digests, update.commit))

    def _was_taken_in(self, stack: Stack, applied: Digests, commit: str | None) -> bool:
        """Tell whether HEAD's history has the applied change, as by a squash, a rebase or a cherry-pick."""
        files = self._files
        if applied == files.digests(stack):
            return True
        base = commit and commits.merge_base(files.git, commit, "HEAD")
        if not (commit and base):
            return self._search(stack, applied, "HEAD") is not None
        # Only since the two parted: a revert applies files that HEAD once had, and HEAD would undo it.
        since = f"{base}..HEAD"
        if applied == files.tree_at(base).digests(stack) or self._search(stack, applied, since):
            return True
        blobs = files.tree_at(commit).blobs
        return files.is_committed_as(stack, applied, commit) and all(
            commits.history_had(files.git, since, path, blobs.get(path))
            for path in commits.paths_between(files.git, base, commit)
            if stack.id in self._pipeline.files.owners(path)
        )

    def _search(self, stack: Stack, applied: Digests, span: str) -> str | None:
        """Return the newest commit in the span that has these files."""
        estate, files = self._pipeline.estate, self._files
        folder = estate.relative(stack.project.directory)
        elsewhere = [
            path for path in files.work_tree().program_paths(stack) if not path.startswith(f"{folder}/")
        ]
        paths = [folder, estate.relative(stack.file), *elsewhere[:_MOST_PATHS_SEARCHED]]
        touching = commits.commits_touching(files.git, span, paths, _MOST_COMMITS_SEARCHED)
        return next((commit for commit in touching if files.is_committed_as(stack, applied, commit)), None)

    def _doubt(self, applied: Digests | None, commit: str | None) -> str | None:
        """Say why this clone can't tell whether HEAD has the applied change, or return None if it can."""
        git = self._files.git
        if commits.is_shallow(git) and not (applied and commit and commits.merge_base(git, commit, "HEAD")):
            return f"this clone is shallow. {DEEPEN}"
        if commit is None and not self._origin_answers:
            return f"this clone lacks that commit, and origin can't be asked for it. {_ASK}"
        if applied is None:
            return f"bare Pulumi applied it, from files that are in no commit here. {_ASK}"
        return None

    def _find_commit(self, stack: Stack, update: Update) -> str | None:
        """Return the commit that the update applied, fetching it if need be, or None if it can't be had."""
        git = self._files.git
        self._fetch_origin()
        if not _COMMIT_ID.fullmatch(update.commit):
            # Pulumi may record no commit, as in a linked worktree.
            tip = self._default_tip
            return self._search(stack, update.digests, f"HEAD..{tip}") if tip and update.digests else None
        if self._origin_answers and not (commits.resolve(git, update.commit) or commits.is_shallow(git)):
            # A merged branch is often deleted, and its commits kept.
            with ignoring(GitError, doing="fetching an applied commit"):
                fetch(git, ORIGIN, update.commit)
        return commits.resolve(git, update.commit)

    def _fetch_origin(self) -> None:
        """Fetch origin's branches, once in a run. A shallow clone gets only the default branch."""
        git = self._files.git
        with ignoring(GitError, doing="fetching the branches of origin"):
            if not self._has_fetched and remote_url(git):
                self._has_fetched = True
                refs = list_remote(git)
                branch = refs.default_branch if commits.is_shallow(git) else "*"
                fetch(git, ORIGIN, f"+refs/heads/{branch}:refs/remotes/{ORIGIN}/{branch}")
                self._origin_answers, self._default_tip = True, refs.branch_tip(refs.default_branch)
