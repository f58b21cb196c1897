"""Compares what Pulumi's history says was applied with what the repository holds."""

import threading
from contextlib import suppress
from functools import lru_cache

from pulumi_pipeline.engine.pipeline import Pipeline
from pulumi_pipeline.estate.changes import DEEPEN
from pulumi_pipeline.estate.files import Tree
from pulumi_pipeline.gates.rollback import Unseen
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.history import Digests, Update
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.repository import commits
from pulumi_pipeline.repository.git import Git, GitError
from pulumi_pipeline.repository.remote import ORIGIN, fetch, list_remote, remote_url
from pulumi_pipeline.stacks.inventory import Inventory

_MOST_COMMITS_SEARCHED = 200


class Lineage:
    def __init__(self, pipeline: Pipeline, inventory: Inventory) -> None:
        self._pipeline = pipeline
        self._inventory = inventory
        self._lock = threading.RLock()
        self._work_tree: Tree | None = None
        self._default_tip: list[str | None] = []
        self._tree_at = lru_cache(maxsize=8)(lambda commit: Tree(pipeline.files, self._git, commit))

    @property
    def _git(self) -> Git:
        if self._pipeline.git is None:
            raise PipelineError(
                f"{self._pipeline.estate.root} is not a git repository.", "Run `git init` there."
            )
        return self._pipeline.git

    def digests(self, stack: Stack, *, afresh: bool = False) -> Digests:
        """Of the step's files in the work tree."""
        with self._lock:
            if afresh or self._work_tree is None:
                self._work_tree = Tree(self._pipeline.files, self._git)
            return self._work_tree.digests(stack)

    def applied_digests(self, stack: Stack, update: Update) -> Digests | None:
        """For an update made with bare Pulumi, those of its commit. None where that proves nothing."""
        if update.digests or update.dirty or not update.commit:
            return update.digests
        commit = commits.resolve(self._git, update.commit)
        return self._tree_at(commit).digests(stack) if commit else None

    def files_changed(self, stack: Stack) -> bool | None:
        """Whether the step's files differ from what was last applied. None if that can't be told."""
        now = self.digests(stack)
        for update in self._inventory.history(stack).changes():
            applied = self.applied_digests(stack, update) if update.kind == "update" else None
            if applied is None:
                return None
            # A failed or targeted update leaves the one before it partly in place.
            if applied != now or (update.succeeded and not update.targeted):
                return applied != now
        return None

    def has_applied_program(self, stack: Stack) -> bool:
        program = self.digests(stack).program
        return any(
            (applied := self.applied_digests(stack, update)) is not None and applied.program == program
            for update in self._inventory.history(stack)
            if update.kind == "update" and update.succeeded and not update.targeted
        )

    def unseen_update(self, stack: Stack) -> Unseen | None:
        """The last update, if it applied files that HEAD's history never had."""
        update = self._inventory.history(stack).last_change()
        if update is None or update.kind != "update" or update.digests == self.digests(stack):
            return None
        git = self._git
        if update.commit and not update.dirty and commits.is_ancestor(git, update.commit, "HEAD"):
            return None
        found = self._history_has(stack, update.digests) if update.digests else None
        if found:
            return None
        default_tip = self._fetch_origin()
        commit = commits.resolve(git, update.commit) if update.commit else None
        clean = commit and (self.applied_digests(stack, update) == self._tree_at(commit).digests(stack))
        if commit and clean and self._was_merged(stack, commit):
            return None
        older = commit is not None and commits.is_ancestor(git, commit, "HEAD")
        shallow = commits.is_shallow(git)
        doubt = None
        if shallow:
            doubt = f"this clone is shallow. {DEEPEN}"
        elif update.digests is None and not clean:
            doubt = "bare Pulumi applied it, from files that this clone doesn't have. Ask its author."
        elif found is None and not clean:
            doubt = (
                f"its files aren't in the last {_MOST_COMMITS_SEARCHED} commits of this step. Ask its author."
            )
        if commit is None or older:
            return Unseen(update, doubt=doubt)
        on_default = bool(default_tip) and not shallow and commits.is_ancestor(git, commit, str(default_tip))
        return Unseen(update, commits.is_ancestor(git, "HEAD", commit), on_default, doubt)

    def _history_has(self, stack: Stack, applied: Digests) -> bool | None:
        """Whether commits of HEAD's had this program and this stack file. None if the search gave out."""
        estate = self._pipeline.estate
        head = self._tree_at(commits.resolve(self._git, "HEAD"))
        stack_file = estate.relative(stack.file)
        # A git-ignored stack file is in no commit.
        program_seen, config_seen = False, stack_file not in head.blobs
        folders = {estate.relative(stack.project.directory), stack_file}
        paths = folders | {path for path in head.program_paths(stack) if not path.startswith(tuple(folders))}
        touching = commits.commits_touching(self._git, sorted(paths)[:1000], _MOST_COMMITS_SEARCHED)
        for commit in touching:
            digests = self._tree_at(commit).digests(stack)
            program_seen |= digests.program == applied.program
            config_seen |= digests.config == applied.config
            if program_seen and config_seen:
                return True
        return False if len(touching) < _MOST_COMMITS_SEARCHED else None

    def _was_merged(self, stack: Stack, commit: str) -> bool:
        """Whether a squash or rebase took in each of the step's files, beside other people's changes."""
        base = commits.merge_base(self._git, commit, "HEAD")
        blobs = self._tree_at(commit).blobs
        return base is not None and all(
            commits.history_had(self._git, path, blobs.get(path))
            for path in commits.paths_between(self._git, base, commit)
            if stack.id in self._pipeline.files.owners(path)
        )

    def _fetch_origin(self) -> str | None:
        """Fetch once in a run, and give the tip of origin's default branch."""
        with self._lock:
            if not self._default_tip:
                self._default_tip = [None]
                with suppress(GitError):
                    if remote_url(self._git):
                        refs = list_remote(self._git)
                        self._default_tip = [refs.branch_tip(refs.default_branch)]
                        branch = "*" if not commits.is_shallow(self._git) else refs.default_branch
                        fetch(self._git, ORIGIN, f"+refs/heads/{branch}:refs/remotes/{ORIGIN}/{branch}")
            return self._default_tip[0]
