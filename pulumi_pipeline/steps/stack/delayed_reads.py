"""Holds a consumer's read of a producer until that one is planned, so that one preview does for both.

It only saves time. A read that isn't held gets the deployed outputs, and is previewed again if they change.
"""

import os
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pulumi_pipeline.model.errors import attempt
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import OutputPatch
from pulumi_pipeline.pulumi_cli.operations.operate import StepEnvironment
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Snapshot
from pulumi_pipeline.steps.stack.previews import Patches
from pulumi_pipeline.workspace.graph.order import reach

_POLL_SECONDS = 0.05


class DelayedReads:
    """For a stack's first preview. Only one that is up to date gets planned outputs there: as it stands it
    would change nothing, so no second preview has to tell its own changes from its producers'."""

    def __init__(self, context: RunContext, stack: Stack, place: StepEnvironment, run: Snapshot) -> None:
        self._context = context
        self._stack = stack
        self._place = place
        self._run = run
        self._edited: dict[str, bool] = {}
        self._one_read = threading.Lock()
        self._preview_ended = threading.Event()

    @contextmanager
    def patches(self) -> Iterator[Patches | None]:
        """None where they can't help, so that the preview needs no relay."""
        if may_help := self._may_help():
            self._let_producers_start()
        try:
            yield self._answer if may_help else None
        finally:
            self._preview_ended.set()
            with self._one_read:  # A read that is still held has the clock paused.
                pass

    def _may_help(self) -> bool:
        context, step, run = self._context, self._stack.id, self._run
        if len(run.steps) == 1 or not context.pipeline.git or context.request.refresh or self._stack.sandbox:
            return False
        if context.request.mutates or any(each.patch for each in run.producers(step)):
            return True
        edited = context.deployed.files.recently_edited
        return step not in edited and not edited.isdisjoint(run.steps)

    def _let_producers_start(self) -> None:
        """Starting is a preview's work for the CPU. With too few cores, this one's is best done while its
        producers wait for their providers, since it will have to wait for their plans anyway."""
        step, clock = self._stack.id, self._place.clock

        def is_too_early(run: Snapshot) -> bool:
            if len(run.at_work) <= (os.cpu_count() or 1) or self._is_edited(run, step):
                return False
            return any(
                not run.steps[producer].runner.place.has_started.is_set() and self._is_coming(producer)
                for producer in self._deployed_producers(step) & run.steps.keys()
            )

        with clock.ticking(False):
            while not clock.should_stop and is_too_early(self._run.latest()):
                time.sleep(_POLL_SECONDS)

    def _answer(self, name: str) -> OutputPatch | None:
        producer = self._context.pipeline.producer_of(self._stack, name)
        if producer is None or producer not in self._run.steps:
            return None
        with self._one_read:
            may_change = self._is_coming(producer) or self._run.latest().steps[producer].patch
            if not (may_change and self._is_up_to_date()):
                return None
            self._place.working_on(f"waiting for {producer}")
            with self._place.clock.ticking(False):
                while self._is_coming(producer) and not self._place.clock.should_stop:
                    if self._preview_ended.wait(_POLL_SECONDS):
                        break
            self._place.working_on("")
            return self._run.latest().steps[producer].patch

    def _is_up_to_date(self) -> bool:
        return attempt(lambda: self._context.deployed.why_pending(self._stack)) == []

    def _is_coming(self, producer: str) -> bool:
        """Whether its plan is being made now, and is likely to change an output.

        A wait is only ever for a step that has a worker, and along a deployed edge that is in no cycle.
        So it always ends.
        """
        run = self._run.latest()

        def producers(step: str) -> set[str]:
            return set() if run.steps[step].is_planned else self._deployed_producers(step) & run.steps.keys()

        if producer not in run.at_work or run.steps[producer].is_planned:
            return False
        above = reach([producer], producers)
        if not any(run.steps[step].patch or self._is_edited(run, step) for step in above):
            return False
        return self._stack.id not in above and producer in self._deployed_producers(self._stack.id)

    def _deployed_producers(self, step: str) -> set[str]:
        pipeline, inventory = self._context.pipeline, self._context.deployed.inventory
        stack = pipeline.stacks[step]
        edges = attempt(lambda: pipeline.found_edges(stack, inventory.summary(stack).references, "state"))
        return {edge.producer for edge in edges} if isinstance(edges, list) else set()

    def _is_edited(self, run: Snapshot, step: str) -> bool:
        """A deploy reads each history anyway. A diff spends that only where git gives it cause."""
        context, files = self._context, self._context.deployed.files
        if run.steps[step].is_planned or not (context.request.mutates or step in files.recently_edited):
            return False
        if step not in self._edited:
            self._edited[step] = attempt(lambda: files.files_changed(context.pipeline.stacks[step])) is True
        return self._edited[step]
