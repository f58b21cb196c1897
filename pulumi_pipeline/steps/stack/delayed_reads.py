"""Delays a consumer's read of a producer until that one is planned, so that the consumer needs one preview.

It only saves time. A read that isn't delayed gets the deployed outputs, and if the producer's plan then
changes them, the consumer is previewed again.
"""

import math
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
    """Answers the references in one stack's first preview.

    A stack that is up to date waits for an edited producer's plan, and gets whatever outputs that has. A
    stack with changes of its own waits only as long as starting its preview again would take. It gets no
    unknown outputs, since it then needs a preview against the deployed ones anyway.
    """

    def __init__(self, context: RunContext, stack: Stack, place: StepEnvironment, run: Snapshot) -> None:
        self._context = context
        self._stack = stack
        self._place = place
        self._run = run
        self._edited: dict[str, bool] = {}
        self._one_read = threading.Lock()
        self._preview_ended = threading.Event()
        self._began = place.clock.elapsed
        self._deadline: float | None = None
        self._is_up_to_date: bool | None = None
        # The producers in the run whose deployed outputs the program has been given.
        self._read_as_deployed: frozenset[str] = frozenset()

    @contextmanager
    def patches(self) -> Iterator[Patches | None]:
        """Yield the function that answers the preview's reads, or None if no output is likely to change."""
        if may_help := self._may_help():
            self._let_producers_start()
        try:
            yield self._answer if may_help else None
        finally:
            self._preview_ended.set()
            with self._one_read:  # Wait for a read that is still delayed, since it has paused the clock.
                pass

    def is_obsolete(self) -> bool:
        """Tell whether the preview has read outputs that a plan has since changed, all to known values."""
        steps = self._run.latest().steps
        patches = [patch for name in self._read_as_deployed if (patch := steps[name].patch)]
        return bool(patches) and not any(patch.unknown for patch in patches)

    def is_up_to_date(self) -> bool:
        """Tell whether nothing is pending, so that the stack has no changes of its own.

        That costs a read of its history, so in a diff a recent edit in git counts as a no.
        """
        if self._is_up_to_date is None:
            deployed, stack = self._context.deployed, self._stack
            is_worth_asking = self._context.request.mutates or stack.id not in deployed.files.recently_edited
            self._is_up_to_date = is_worth_asking and attempt(lambda: deployed.why_pending(stack)) == []
        return self._is_up_to_date

    def _may_help(self) -> bool:
        """Tell, without asking the backend, whether the outputs of another step in the run may change."""
        context, step, run = self._context, self._stack.id, self._run
        if len(run.steps) == 1 or not context.pipeline.git or context.request.refresh or self._stack.sandbox:
            return False
        if context.request.mutates or any(each.patch for each in run.producers(step)):
            return True
        return any(name != step and name in run.steps for name in context.deployed.files.recently_edited)

    def _let_producers_start(self) -> None:
        """With more previews than cores, wait until the programs of its edited producers have started.

        A preview needs the CPU mostly to start. So this one starts while they wait for their providers.
        """
        step, clock = self._stack.id, self._place.clock

        def is_too_early(run: Snapshot) -> bool:
            if len(run.at_work) <= (os.cpu_count() or 1):
                return False
            return any(
                not run.steps[producer].runner.place.has_started.is_set() and self._change_is_due(producer)
                for producer in self._deployed_producers(step) & run.steps.keys()
            )

        with clock.ticking(False):
            while not clock.should_stop and is_too_early(self._run.latest()):
                time.sleep(_POLL_SECONDS)

    def _answer(self, name: str) -> OutputPatch | None:
        """Return the patch for the stack that a reference names, or None to give its deployed outputs."""
        producer = self._context.pipeline.producer_of(self._stack, name)
        if producer is None or producer not in self._run.steps:
            return None
        with self._one_read:
            if producer in self._read_as_deployed:
                return None  # Two references to one stack must agree.
            if self._change_is_due(producer):
                self._wait_for(producer)
            patch = self._run.latest().steps[producer].patch
            if patch and (not patch.unknown or self.is_up_to_date()):
                return patch
            self._read_as_deployed |= {producer}
            return None

    def _wait_for(self, producer: str) -> None:
        """Wait for a producer's plan, with the step's clock paused."""
        clock = self._place.clock
        if self._deadline is None:
            time_to_start = clock.elapsed - self._began
            self._deadline = math.inf if self.is_up_to_date() else time.monotonic() + time_to_start
        self._place.working_on(f"waiting for {producer}")
        with clock.ticking(False):
            while (
                self._change_is_due(producer) and not clock.should_stop and time.monotonic() < self._deadline
            ):
                if self._preview_ended.wait(_POLL_SECONDS):
                    break
        self._place.working_on("")

    def _change_is_due(self, producer: str) -> bool:
        """Tell whether a producer's plan is being made now, and is likely to change an output.

        It is true only for a step that has a worker, along a deployed edge that is in no cycle. So a wait for
        that plan always ends.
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
        """Tell whether a step that is still being planned has files that differ from its last apply.

        That costs a read of its history, so a diff only asks where git shows a recent edit.
        """
        context, files = self._context, self._context.deployed.files
        if run.steps[step].is_planned or not (context.request.mutates or step in files.recently_edited):
            return False
        if step not in self._edited:
            self._edited[step] = attempt(lambda: files.files_changed(context.pipeline.stacks[step])) is True
        return self._edited[step]
