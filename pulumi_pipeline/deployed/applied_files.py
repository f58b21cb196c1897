"""Compares what Pulumi's history says was applied with what the repository holds."""

import os
import threading
from collections.abc import Sequence
from functools import cache, cached_property, lru_cache

from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.history import Digests, Update
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.repository import commits
from pulumi_pipeline.repository.git import Git
from pulumi_pipeline.workspace.changes.attribution import paths_since
from pulumi_pipeline.workspace.changes.files import Tree
from pulumi_pipeline.workspace.pipeline import Pipeline
from pulumi_pipeline.workspace.work_tree import is_open_as, last_written, never_committed


class AppliedFiles:
    """`outputs` are the descriptors that this command prints to. A file behind one is part of no step."""

    def __init__(self, pipeline: Pipeline, inventory: Inventory, outputs: Sequence[int] = (1, 2)) -> None:
        self._outputs = outputs
        self._pipeline = pipeline
        self._inventory = inventory
        self._lock = threading.RLock()
        self._work_tree: Tree | None = None
        # As the work tree was read: HEAD, and when each uncommitted file was last written.
        self._head: str | None = None
        self._written: dict[str, tuple[int, int] | None] = {}
        self._subject_of = cache(lambda commit: commits.subject(self.git, commit))
        self.tree_at = lru_cache(maxsize=8)(lambda commit: Tree(pipeline.files, self.git, commit))

    @property
    def git(self) -> Git:
        if self._pipeline.git is None:
            raise PipelineError(
                f"{self._pipeline.estate.root} is not a git repository.", "Run `git init` there."
            )
        return self._pipeline.git

    @cached_property
    def recently_edited(self) -> set[str]:
        """Only a hint: the steps with a file that the branch, the last commit or the work tree changes."""
        base = commits.merge_base(self.git, "origin/HEAD", "HEAD~") or commits.resolve(self.git, "HEAD~")
        paths = attempt(lambda: paths_since(self.git, base or "HEAD"))
        return set().union(*map(self._pipeline.owners, paths)) if isinstance(paths, list) else set()

    def work_tree(self) -> Tree:
        with self._lock:
            if self._work_tree is None:
                git, uncommitted = self.git, commits.uncommitted(self.git)
                self._head = commits.resolve(git, "HEAD")
                self._written = {path: last_written(git.root / path) for path, _ in uncommitted}
                self._work_tree = Tree(self._pipeline.files, git)
                printed_to = list(filter(os.path.isfile, self._outputs))
                for path, is_untracked in uncommitted:
                    if is_untracked and is_open_as(git.root / path, printed_to):
                        self._work_tree.blobs.pop(path, None)
            return self._work_tree

    def digests(self, stack: Stack, *, afresh: bool = False) -> Digests:
        """Return the digests of the step's files in the work tree, or in the commit that it is pinned to."""
        if stack.pin:
            return stack.pin.digests
        is_stale = afresh and self._was_edited(stack)
        with self._lock:
            if is_stale:
                self._work_tree = None
            return self.work_tree().digests(stack)

    def _was_edited(self, stack: Stack) -> bool:
        """Since the work tree was read. Git looks only at the step's own files."""
        git, files = self.git, self._pipeline.files
        now = {
            path: last_written(git.root / path) for path, _ in commits.uncommitted(git, files.roots(stack))
        }
        head = commits.resolve(git, "HEAD")
        with self._lock:
            moved = {path for path, _ in now.items() ^ self._written.items()}
            return head != self._head or any(files.is_in_program(stack, path) for path in moved)

    def is_committed_as(self, stack: Stack, applied: Digests, commit: str) -> bool:
        tree = self.tree_at(commit)
        is_same_program = tree.has_program(stack, applied.program)
        return is_same_program and self._is_same_config(stack, applied, tree.digests(stack))

    def _is_same_config(self, stack: Stack, applied: Digests, committed: Digests) -> bool:
        """A git-ignored stack file is in no commit."""
        ignored = self._pipeline.estate.relative(stack.file) not in self.work_tree().blobs
        return ignored or applied.config == committed.config

    def commit_with(self, stack: Stack, applied: Digests) -> str | None:
        """HEAD as the work tree was last read, if it has these files but for inputs and what steps generate.

        Only now can that be told: `watch`, the layout and those files may all change.
        """
        if stack.pin:
            return stack.pin.commit
        with self._lock:
            now, head = self.work_tree(), self._head
        if head is None or applied != self.digests(stack):
            return None
        committed = self.tree_at(head)
        paths = {*now.program_paths(stack), *committed.program_paths(stack)} - never_committed(self._pipeline)
        edited = [path for path in paths if now.blobs.get(path) != committed.blobs.get(path)]
        is_same = all(map(self._pipeline.is_ours, edited))
        return head if is_same and self._is_same_config(stack, applied, committed.digests(stack)) else None

    def subject(self, stack: Stack) -> str:
        """Return the subject of HEAD as the work tree was last read, or of the stack's pinned commit."""
        if stack.pin:
            return f"Back to: {self._subject_of(stack.pin.commit)}"
        return self._subject_of(self._head or "HEAD")

    def applied_digests(self, stack: Stack, update: Update) -> Digests | None:
        """For an update made with bare Pulumi, those of its commit. None where that proves nothing."""
        if update.digests or update.dirty or not update.commit:
            return update.digests
        commit = commits.resolve(self.git, update.commit)
        return self.tree_at(commit).digests(stack) if commit else None

    def files_changed(self, stack: Stack) -> bool | None:
        """Whether the step's files differ from what was last applied. None if that can't be told."""
        if stack.removed:
            return True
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
            # The first phase of a cutover counts once it has passed its checks.
            if update.kind == "update"
            and (update.succeeded or (update.is_mid_cutover and update.passed))
            and not update.targeted
        )
