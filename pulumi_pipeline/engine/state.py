"""What the phases of one run share."""

import os
import re
import shutil
import time
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from msgspec.structs import replace

from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.deployed.edges import Readers
from pulumi_pipeline.engine.job import Job
from pulumi_pipeline.engine.schedule import longest_chain_first, with_promotion
from pulumi_pipeline.estate.graph import Waits, in_order, reverse
from pulumi_pipeline.estate.selection import is_within
from pulumi_pipeline.estate.stack_file import read_stack_file
from pulumi_pipeline.model.durations import parse_duration
from pulumi_pipeline.model.errors import ExitCode
from pulumi_pipeline.model.interrupt import Interrupt
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.listener import Listener
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.report import GateResult, Report, StepReport
from pulumi_pipeline.model.request import Request
from pulumi_pipeline.pipeline.pipeline import Pipeline
from pulumi_pipeline.repository.commits import resolve
from pulumi_pipeline.stacks.cache import new_run_directory
from pulumi_pipeline.stacks.operations import Workplace, scrub_log
from pulumi_pipeline.stacks.process import Clock
from pulumi_pipeline.steps.pulumi_step import PulumiStep

DEFAULT_TIMEOUT = "30m"
MOST_PARALLEL_BY_DEFAULT = 12
_MEMORY_PER_STEP = 1 << 30


def default_parallel() -> int:
    """Steps mostly wait on a cloud, so the limit is memory, not cores: see docs/performance.md."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with suppress(OSError, ValueError):
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return max(2, min(MOST_PARALLEL_BY_DEFAULT, memory // _MEMORY_PER_STEP))


class RunState:
    def __init__(self, pipeline: Pipeline, request: Request, listener: Listener) -> None:
        self.pipeline = pipeline
        self.request = request
        self.listener = listener
        self.interrupt = Interrupt()
        self.deployed = Deployed(pipeline, request.output_descriptors)
        self.graph = pipeline.new_graph()
        self.jobs: dict[str, Job] = {}
        self.gates: dict[str, GateResult] = {}
        self.notes: list[str] = []
        self.declined = False
        # The stack files that gained a salt or key as their stacks were created.
        self.keyed_files: list[str] = []
        self.parallel_is_set = bool(request.parallel or pipeline.config.parallel)
        self.parallel = request.parallel or pipeline.config.parallel or default_parallel()
        self._began = time.monotonic()
        self._directory = new_run_directory()
        self._told_of_interrupt = False
        self._readers: tuple[int, Readers] | None = None

    def now(self) -> float:
        return round(time.monotonic() - self._began, 3)

    def add_job(self, step: str, *, conditional: bool = False) -> Job:
        pipeline, timeout = self.pipeline, self.request.step_timeout
        if timeout is None:
            timeout = parse_duration(pipeline.config.settings_for(step).timeout or DEFAULT_TIMEOUT)
        name = f"{len(self.jobs) + 1}-{re.sub(r'[^A-Za-z0-9_.-]+', '-', step)[-80:]}"
        place = Workplace(
            Clock(timeout, self.interrupt),
            self._directory / f"{name}.log",
            self._directory / "scratch" / name,
            lambda text: self.listener.say(step, redact(text)),
            lambda resource: self.listener.working_on(step, resource),
        )
        job = Job(step, place, python=pipeline.python.get(step), conditional=conditional, dormant=conditional)
        if stack := pipeline.stacks.get(step):
            content = read_stack_file(pipeline.estate, stack)
            job.pulumi = PulumiStep(stack, place, self.deployed.inventory, content, self.request.targets)
        self.jobs[step] = job
        return job

    def producers(self, job: Job) -> list[Job]:
        return [self.jobs[step] for step in sorted(self.graph.producers(job.id)) if step in self.jobs]

    def active(self) -> list[Job]:
        return [job for job in self.jobs.values() if job.is_active]

    def readers(self) -> Readers:
        """Who reads whom in the deployed estate. Worked out again only once a stack has been changed."""
        changes = self.deployed.inventory.times_forgotten
        if self._readers is None or self._readers[0] != changes:
            stacks = self.within_reach(self.pipeline.stacks)
            self._readers = (changes, self.deployed.edges.readers(stacks))
        return self._readers[1]

    def within_reach(self, steps: Iterable[str]) -> list[Stack]:
        """Of these stacks, those whose state the selection lets the run read."""
        return [self.pipeline.stacks[step] for step in steps if is_within(self.request.selection, step)]

    def create_stack(self, pulumi: PulumiStep) -> None:
        with self.interrupt.held_off(10):
            if pulumi.create():
                self.keyed_files.append(self.pipeline.estate.relative(pulumi.stack.file))

    @contextmanager
    def phase(self, job: Job, name: str) -> Iterator[None]:
        """The step is at work, and its clock runs."""
        clock = job.place.clock
        self.listener.phase(job.id, name, lambda: clock.elapsed)
        try:
            with clock.ticking():
                yield
        finally:
            self.listener.phase(job.id, None, lambda: clock.elapsed)

    def notice_interrupt(self) -> None:
        if self.interrupt.requested and not self._told_of_interrupt:
            self._told_of_interrupt = True
            self.listener.stopping()

    def waits(self) -> dict[str, set[str]]:
        """What each step waits for in the apply, by the edges alone."""
        waits = self.graph.waits(self.jobs)
        return reverse(waits) if self.request.action == "destroy" else waits

    def with_promotion(self, waits: Waits) -> dict[str, set[str]]:
        stacks = self.pipeline.stacks if self.request.action == "deploy" else ()
        return with_promotion(self.pipeline.config, waits, stacks)

    def order(self) -> list[str]:
        """One at a time: dependency order, ties by name; reversed for destroy."""
        waits = self.graph.waits(self.jobs)
        steps = list(in_order(waits if self.graph.cycle(self.jobs) else self.with_promotion(waits)))
        return steps[::-1] if self.request.action == "destroy" else steps

    def priority(self, waits: Waits) -> list[str]:
        return self.order() if self.parallel == 1 else longest_chain_first(waits)

    def step_report(self, job: Job) -> StepReport:
        return job.report(self.graph.producers(job.id))

    def report(self, jobs: Iterable[Job] | None = None) -> Report:
        """The run so far; or, of `jobs`, only those steps."""
        git = self.pipeline.git
        report = Report(
            action=self.request.action,
            ok=False,
            commit=resolve(git, "HEAD") if git else None,
            seconds=self.now(),
            gates=() if jobs else tuple(self.gates.values()),
            steps=tuple(map(self.step_report, jobs or (self.jobs[step] for step in self.order()))),
            dry=self.request.dry,
            interrupted=self.interrupt.requested or self.declined,
            notes=() if jobs else tuple(map(redact, self.notes)),
        )
        return replace(report, ok=report.exit_code == ExitCode.DONE)

    def close(self) -> None:
        left_running = False
        for job in self.jobs.values():
            left_running |= job.place.clock.left_running
            if not job.place.clock.left_running:
                with suppress(OSError):
                    scrub_log(job.place.log)
        if not left_running:
            shutil.rmtree(self._directory / "scratch", ignore_errors=True)
        with suppress(OSError):
            self._directory.rmdir()  # Only if nothing was logged.
