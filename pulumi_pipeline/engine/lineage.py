"""Compares what Pulumi's history says was applied with what the repository holds."""

import threading
from functools import lru_cache

from pulumi_pipeline.engine.pipeline import Pipeline
from pulumi_pipeline.estate.files import Tree
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.history import Digests, Update
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.repository import commits
from pulumi_pipeline.repository.git import Git
from pulumi_pipeline.stacks.inventory import Inventory


class Lineage:
    def __init__(self, pipeline: Pipeline, inventory: Inventory) -> None:
        self._pipeline = pipeline
        self._inventory = inventory
        self._lock = threading.RLock()
        self._work_tree: Tree | None = None
        self.tree_at = lru_cache(maxsize=8)(lambda commit: Tree(pipeline.files, self.git, commit))

    @property
    def git(self) -> Git:
        if self._pipeline.git is None:
            raise PipelineError(
                f"{self._pipeline.estate.root} is not a git repository.", "Run `git init` there."
            )
        return self._pipeline.git

    def work_tree(self, *, afresh: bool = False) -> Tree:
        with self._lock:
            if afresh or self._work_tree is None:
                self._work_tree = Tree(self._pipeline.files, self.git)
            return self._work_tree

    def digests(self, stack: Stack, *, afresh: bool = False) -> Digests:
        """Of the step's files in the work tree."""
        with self._lock:
            return self.work_tree(afresh=afresh).digests(stack)

    def applied_digests(self, stack: Stack, update: Update) -> Digests | None:
        """For an update made with bare Pulumi, those of its commit. None where that proves nothing."""
        if update.digests or update.dirty or not update.commit:
            return update.digests
        commit = commits.resolve(self.git, update.commit)
        return self.tree_at(commit).digests(stack) if commit else None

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
