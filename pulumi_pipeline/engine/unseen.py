"""Finds out whether this checkout has what a stack's last update applied: the facts for `rollback`."""

import re
import threading
from contextlib import suppress

from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.estate.changes import DEEPEN
from pulumi_pipeline.gates.rollback import Unseen
from pulumi_pipeline.model.history import Digests, Update
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.repository import commits
from pulumi_pipeline.repository.git import GitError
from pulumi_pipeline.repository.remote import ORIGIN, fetch, list_remote, remote_url

_MOST_COMMITS_SEARCHED = 200
_MOST_PATHS_SEARCHED = 1000
_COMMIT_ID = re.compile("[0-9a-f]{40,64}")
_ASK = "Ask its author. To deploy anyway, pass: --allow rollback"


class LastUpdates:
    def __init__(self, deployed: Deployed) -> None:
        self._pipeline = deployed.pipeline
        self._inventory = deployed.inventory
        self._files = deployed.files
        self._lock = threading.Lock()
        self._has_fetched = False
        self._origin_answers = False
        self._default_tip: str | None = None

    def unseen(self, stack: Stack) -> Unseen | None:
        """The last update, if it applied a change that HEAD never took in."""
        changes = self._inventory.history(stack).changes()
        update = next((each for each in changes if each.kind == "update" or not each.targeted), None)
        if update is None or update.kind != "update" or update.digests == self._files.digests(stack):
            return None
        git = self._files.git
        if update.commit and commits.is_ancestor(git, update.commit, "HEAD"):
            return self._with_edits(stack, update) if update.dirty else None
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

    def _with_edits(self, stack: Stack, update: Update) -> Unseen | None:
        """An update from one of HEAD's own commits, with edits. They may have been committed since."""
        if update.digests and self._search(stack, update.digests, "HEAD"):
            return None
        return Unseen(update, doubt=self._doubt(update.digests, update.commit))

    def _was_taken_in(self, stack: Stack, applied: Digests, commit: str | None) -> bool:
        """As by a squash, a rebase or a cherry-pick."""
        lineage = self._files
        if applied == lineage.digests(stack):
            return True
        base = commit and commits.merge_base(lineage.git, commit, "HEAD")
        if not (commit and base):
            return self._search(stack, applied, "HEAD") is not None
        # Only since the two parted: a revert applies files that HEAD once had, and HEAD would undo it.
        since = f"{base}..HEAD"
        if applied == lineage.tree_at(base).digests(stack) or self._search(stack, applied, since):
            return True
        blobs = lineage.tree_at(commit).blobs
        return lineage.is_committed_as(stack, applied, commit) and all(
            commits.history_had(lineage.git, since, path, blobs.get(path))
            for path in commits.paths_between(lineage.git, base, commit)
            if stack.id in self._pipeline.files.owners(path)
        )

    def _search(self, stack: Stack, applied: Digests, span: str) -> str | None:
        """The newest commit in the span that has these files."""
        estate, lineage = self._pipeline.estate, self._files
        folder = estate.relative(stack.project.directory)
        elsewhere = [
            path for path in lineage.work_tree().program_paths(stack) if not path.startswith(f"{folder}/")
        ]
        paths = [folder, estate.relative(stack.file), *elsewhere[:_MOST_PATHS_SEARCHED]]
        touching = commits.commits_touching(lineage.git, span, paths, _MOST_COMMITS_SEARCHED)
        return next((commit for commit in touching if lineage.is_committed_as(stack, applied, commit)), None)

    def _doubt(self, applied: Digests | None, commit: str | None) -> str | None:
        git = self._files.git
        if commits.is_shallow(git) and not (applied and commit and commits.merge_base(git, commit, "HEAD")):
            return f"this clone is shallow. {DEEPEN}"
        if commit is None and not self._origin_answers:
            return f"this clone lacks that commit, and origin can't be asked for it. {_ASK}"
        if applied is None:
            return f"bare Pulumi applied it, from files that are in no commit here. {_ASK}"
        return None

    def _find_commit(self, stack: Stack, update: Update) -> str | None:
        git = self._files.git
        self._fetch_origin()
        if not _COMMIT_ID.fullmatch(update.commit):
            # Pulumi may record no commit, as in a linked worktree.
            tip = self._default_tip
            return self._search(stack, update.digests, f"HEAD..{tip}") if tip and update.digests else None
        if self._origin_answers and not (commits.resolve(git, update.commit) or commits.is_shallow(git)):
            # A merged branch is often deleted, and its commits kept.
            with suppress(GitError):
                fetch(git, ORIGIN, update.commit)
        return commits.resolve(git, update.commit)

    def _fetch_origin(self) -> None:
        """Once in a run. A shallow clone stays so, and gets only the default branch."""
        git = self._files.git
        with self._lock, suppress(GitError):
            if not self._has_fetched and remote_url(git):
                self._has_fetched = True
                refs = list_remote(git)
                branch = refs.default_branch if commits.is_shallow(git) else "*"
                fetch(git, ORIGIN, f"+refs/heads/{branch}:refs/remotes/{ORIGIN}/{branch}")
                self._origin_answers, self._default_tip = True, refs.branch_tip(refs.default_branch)
