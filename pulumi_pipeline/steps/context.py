"""What all the runners and gates of one run share: the request, what they read, and where they write."""

import re
import secrets
import threading
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property

from msgspec.structs import replace

from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.deployed.edges import Readers
from pulumi_pipeline.deployed.outside import Outside, progress_to
from pulumi_pipeline.model.durations import parse_duration
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.history import RunMark
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.listener import Listener
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.request import Request
from pulumi_pipeline.pulumi_cli.backend import backend_identity
from pulumi_pipeline.pulumi_cli.operations.operate import StepEnvironment, scrub_log
from pulumi_pipeline.pulumi_cli.program.required_plugins import RequiredPlugins
from pulumi_pipeline.pulumi_cli.state.export import Summary
from pulumi_pipeline.repository.holds import who_runs
from pulumi_pipeline.revert.checkouts import Checkouts
from pulumi_pipeline.system.interrupt import Interrupt
from pulumi_pipeline.system.process import Clock
from pulumi_pipeline.system.run_folder import RunFolder
from pulumi_pipeline.workspace.discovery.backend_stacks import BackendStacks, Found
from pulumi_pipeline.workspace.graph.selection import is_within
from pulumi_pipeline.workspace.pipeline import Pipeline
from pulumi_pipeline.workspace.work_tree import WorkTree

DEFAULT_TIMEOUT = "30m"
# The consumers that were found not to use what a producer deletes. By producer and consumer, it has the
# consumer's state at the time, and the types and ids of the objects.
Cleared = dict[tuple[str, str], tuple[Summary, frozenset[tuple[str, str]]]]


class RunContext:
    def __init__(
        self, pipeline: Pipeline, request: Request, listener: Listener, interrupt: Interrupt
    ) -> None:
        self.deployed = Deployed.for_request(pipeline, request)
        self.pipeline = pipeline = self.deployed.pipeline
        self.request = request
        self.run_id = secrets.token_hex(4)
        # By step, the gates that have been waived for it so far.
        self.waived: dict[str, set[str]] = {}
        # By step, how many old copies it has restored, and how many of earlier runs it is about to delete.
        self.uncounted: dict[str, tuple[int, int]] = {}
        self.listener = listener
        self.interrupt = interrupt
        self.work_tree = WorkTree(pipeline, request)
        self.reviewed = {step.id: step for step in request.approved.steps} if request.approved else {}
        # The stacks that it has made in their backends.
        self.created: set[str] = set()
        # By step, the consumers that its deletes wait for in its present `up`.
        self.awaited: dict[str, tuple[str, ...]] = {}
        # By step, the `follows`, `version` and `left` of its present `up`. See `RunMark`.
        self.promises: dict[str, tuple[str, str, str]] = {}
        self.cleared: Cleared = {}
        self.one_hook_at_a_time = threading.Lock()
        self._one_reader = threading.Lock()
        self._readers: tuple[int, Readers] | None = None
        # The backends to search for stacks that are no steps, each with a step that is in it.
        self._searched: dict[str, str] = {}
        self._outside: Outside | None = None
        self._checkouts: Checkouts | None = None
        self._began = time.monotonic()
        self._folder = RunFolder()
        self._plugins = RequiredPlugins()
        self._places: dict[str, StepEnvironment] = {}

    def now(self) -> float:
        return round(time.monotonic() - self._began, 3)

    def within_reach(self, steps: Iterable[str]) -> list[Stack]:
        """Return those of these stacks whose state the selection lets the run read."""
        return [self.pipeline.stacks[step] for step in steps if is_within(self.request.selection, step)]

    @cached_property
    def without_files(self) -> Found:
        """The stacks of our projects that are in a backend and have no file. They may be consumers too."""
        if self.request.in_sandbox:
            return Found()
        search = BackendStacks(self.pipeline.estate, self.deployed.inventory, self.request.selection)
        return search.beside(self.within_reach(self.pipeline.stacks))

    @cached_property
    def deployer(self) -> str:
        return who_runs(self.pipeline.git) if self.pipeline.git else ""

    @property
    def checkouts(self) -> Checkouts:
        """The temporary work trees of old commits, which last until the run ends."""
        with self._one_reader:
            self._checkouts = self._checkouts or Checkouts(self.pipeline, self.deployed.files.git)
            return self._checkouts

    def destroys(self, step: str) -> bool:
        """Tell whether the run destroys this step, as a deploy does to one under `removed`."""
        return self.request.action == "destroy" or self.pipeline.is_removed(step)

    def run_mark(self, step: str) -> str:
        """Return the text that ties an update of this step to this run, and records its waivers."""
        waived = dict.fromkeys(sorted(self.waived.get(step, ())), redact(self.request.why))
        by = self.deployer.encode(errors="replace").decode()[:100]
        pull_requests, approvers = " ".join(self.request.pull_requests), " ".join(self.request.approvers)
        awaited = "\n".join(self.awaited.get(step, ()))
        facts = (pull_requests, approvers, awaited, *self.promises.get(step, ("", "", "")))
        mark = RunMark(self.run_id, self.request.verb, by, waived, *facts)
        restored, old_copies = self.uncounted.get(step, (0, 0))
        is_refresh, inventory = self.request.action == "refresh", self.deployed.inventory
        hides_write = is_refresh and inventory.has_unrecorded_write(self.pipeline.stacks[step])
        return replace(mark, restored=restored, old_copies=old_copies, hides_write=hides_write).stamp()

    def look_outside(self, stack: Stack) -> None:
        """From now on, have `readers` include the stacks in this step's backend that are no steps."""
        backend = backend_identity(stack)
        with self._one_reader:
            if not (self.request.in_sandbox or backend in self._searched):
                self._searched[backend] = stack.id
                self._outside = self._readers = None

    def _search_outside(self, ours: list[Stack]) -> Outside:
        found = self.deployed.edges.outside.search(
            each for each in ours if backend_identity(each) in self._searched
        )
        stacks = {
            name: each for name, each in found.stacks.items() if is_within(self.request.selection, name)
        }
        progress = progress_to(lambda text: self.listener.say(min(self._searched.values()), text))
        self.deployed.inventory.load(stacks.values(), afresh=True, progress=progress)
        return Outside(stacks, found.reads, found.unlisted)

    def readers(self) -> Readers:
        """Return who reads whom in the deployed estate. It is worked out again once a stack has changed.

        In a sandbox only its copies count, since nothing else can read one.
        """
        with self._one_reader:
            changes = self.deployed.inventory.times_forgotten
            if self._readers is None or self._readers[0] != changes:
                stacks = self.within_reach(self.pipeline.stacks)
                if self.request.in_sandbox:
                    stacks = [stack for stack in stacks if stack.sandbox]
                outside = self._outside = self._outside or self._search_outside(stacks)
                self._readers = (
                    changes,
                    self.deployed.edges.readers([*stacks, *self.without_files.stacks], outside),
                )
            return self._readers[1]

    def unread_beside(self, stack: Stack) -> dict[str, PipelineError]:
        """Return the pipeline's stacks that could read this one, and whose own state can't be read."""
        readers, backend = self.readers(), backend_identity(stack)
        found = {
            name: error
            for name, error in readers.unread.items()
            if name != stack.id
            and name not in readers.outside.stacks
            and (name not in readers.stacks or backend_identity(readers.stacks[name]) in (backend, ""))
        }
        if unlisted := self.without_files.unlisted.get(backend):
            found["a stack with no file"] = unlisted
        elif unlisted := readers.outside.unlisted.get(backend):
            found["another repository's stack"] = unlisted
        return found

    def read_backend_again(self, producer: str) -> None:
        """Forget what the run has read, so that what others have done since to a step's readers is seen."""
        readers = self.readers()
        with self._one_reader:
            for name in readers.stacks.keys() - readers.outside.stacks.keys():
                self.deployed.inventory.forget(readers.stacks[name])
            self.deployed.edges.outside.forget_readers(readers.downstream_of([producer]))
            self._outside = self._readers = None
            self.__dict__.pop("without_files", None)

    def new_environment(self, step: str) -> StepEnvironment:
        """Give a step its clock, its log and its private folder."""
        timeout = self.request.step_timeout
        if timeout is None:
            timeout = parse_duration(self.pipeline.config.settings_for(step).timeout or DEFAULT_TIMEOUT)
        name = f"{len(self._places) + 1}-{re.sub(r'[^A-Za-z0-9_.-]+', '-', step)[-80:]}"
        self._places[step] = StepEnvironment(
            Clock(timeout, self.interrupt),
            self._folder.path / f"{name}.log",
            self._folder.path / "scratch" / name,
            lambda text: self.listener.say(step, redact(text)),
            lambda resource: self.listener.working_on(step, resource),
            lambda resource: self.listener.resource_ended(step, resource),
            self._plugins,
            producers=lambda names: self._producers_named(step, names),
        )
        return self._places[step]

    def _producers_named(self, step: str, names: Iterable[str]) -> list[Stack]:
        pipeline = self.pipeline
        found = (pipeline.references.resolve(pipeline.stacks[step], name) for name in names)
        return self.within_reach(each for each in found if each and each in pipeline.stacks)

    @contextmanager
    def phase(self, step: str, name: str) -> Iterator[None]:
        """Run the step's clock for a block of work, and show the user the name of that work."""
        clock = self._places[step].clock
        self._folder.restore()
        self.listener.phase(step, name, lambda: clock.elapsed)
        try:
            with clock.ticking():
                yield
        finally:
            self.listener.phase(step, None, lambda: clock.elapsed)

    def close(self) -> None:
        """Mask the secrets in each step's log, and remove the run's temporary files."""
        is_masked = not any(place.clock.left_running for place in self._places.values())
        for place in self._places.values():
            try:
                if not place.clock.left_running:
                    scrub_log(place.log)
            except OSError:
                is_masked = False
        if self._checkouts:
            self._checkouts.close()
        self._folder.close(is_masked=is_masked)
