"""Plans one stack against what its producers in the run are about to export.

Most changes touch no output, so a stack is first previewed as it stands, without waiting for anyone.
That shows what it reads. It is previewed again only if one of those turns out to change.
"""

import re
from collections.abc import Callable

from pulumi_pipeline.engine import unknowns
from pulumi_pipeline.engine.job import Job
from pulumi_pipeline.engine.state import RunState
from pulumi_pipeline.model.edges import Origin
from pulumi_pipeline.model.errors import PipelineError, StepFailed
from pulumi_pipeline.model.plan import OutputPatch, Plan
from pulumi_pipeline.model.report import Cause
from pulumi_pipeline.model.wording import command, some
from pulumi_pipeline.steps.previews import Preview

Work = Callable[[], None]

# A program that doesn't compile, or lacks its config, is broken whatever runs before it.
_INCURABLE = re.compile(
    r"\b(SyntaxError|IndentationError|NameError|TSError)\b|error (TS|CS)\d+"
    r"|\.go:\d+:\d+: (syntax error|undefined:)|Missing required configuration"
)


class Forecast:
    def __init__(self, run: RunState, job: Job) -> None:
        assert job.pulumi is not None
        self._run = run
        self._job = job
        self._pulumi = job.pulumi
        self._baseline: Preview | None = None
        self._latest: Preview | None = None
        self._probe: Preview | None = None
        self._offered: set[str] = set()
        self._undeployed: list[str] = []

    @property
    def has_previewed(self) -> bool:
        return self._latest is not None

    def first_preview(self) -> None:
        self._keep(self._pulumi.preview(if_new=self._patch_for))
        self._job.is_new = self._pulumi.absent
        self._baseline = None if self._pulumi.absent else self._latest

    def _keep(self, preview: Preview) -> None:
        if preview.error and type(preview.error) is not StepFailed:
            raise preview.error
        self._latest, self._probe = preview, None
        self._undeployed = undeployed_producers(self._run, self._job, preview)

    def _patch_for(self, name: str) -> OutputPatch | None:
        producer = self._run.jobs.get(self._run.pipeline.producer_of(self._pulumi.stack, name) or "")
        return _patch_of(producer) if producer else None

    def note_edges(self) -> None:
        assert self._latest is not None
        note_edges(self._run, self._job, self._latest)

    def awaited(self) -> list[Job]:
        """The producers whose plans bear on this one."""
        assert self._latest is not None
        edges = self._run.graph.edges_into(self._job.id)
        bearing = {
            edge.producer for edge in edges if edge.origin in ("plan", "environment") or self._latest.error
        }
        return [job for job in self._run.producers(self._job) if job.id in bearing]

    def conclude(self) -> Work | None:
        """Once those are planned: give the job its plan or status, or return the preview to make first."""
        job, latest = self._job, self._latest
        assert latest is not None
        read = self._producers_by("plan")
        needed = {producer.id: patch for producer in read if (patch := _patch_of(producer))}
        names = latest.reads.keys() - latest.served.keys()
        unserved = needed.keys() & {
            self._run.pipeline.producer_of(self._pulumi.stack, name) for name in names
        }
        obstacle = self._obstacle(read)
        if not obstacle and unserved - self._offered and not latest.relay_problem:
            self._offered |= unserved
            return lambda: self._keep(self._pulumi.preview(self._patch_for))
        if obstacle or unserved:
            problem = latest.relay_problem or "a packaged component reads it, out of the relay's sight"
            self._defer(obstacle or f"The outputs of {some(sorted(unserved))} change, but {problem}.")
            return None
        job.basis, job.reads = needed, latest.reads
        guessed = any(map(unknowns.holds_unknown, needed.values()))
        if guessed and self._probe is None and self._is_worth_probing(latest):
            return self._make_probe
        if self._undeployed:
            job.fail(not_deployed(self._undeployed, latest.error))
        elif latest.error:
            self._conclude_failure(latest.error, latest.relay_problem, guessed)
        else:
            self._conclude_plan(latest.plan, guessed)
        return None

    def _producers_by(self, origin: Origin) -> list[Job]:
        found = {edge.producer for edge in self._run.graph.edges_into(self._job.id) if edge.origin == origin}
        return [job for job in self._run.producers(self._job) if job.id in found]

    def _obstacle(self, read: list[Job]) -> str | None:
        """Why no preview could be against the producers' planned outputs."""
        through_esc = self._producers_by("environment")
        for producer in (*read, *through_esc):
            if producer.plan is None and not producer.dormant:
                return f"It reads {producer.id}, which has no plan."
            if producer in through_esc and _patch_of(producer):
                return f"It reads {producer.id} through an ESC environment, which the relay can't serve."
        return None

    def _is_worth_probing(self, latest: Preview) -> bool:
        plans = [plan for step in self._job.basis if (plan := self._run.jobs[step].plan)]
        can_stand_in = self._job.is_new or unknowns.were_strings(plans)
        return bool(latest.error) or (unknowns.spreads(plans) and can_stand_in)

    def _make_probe(self) -> None:
        def placeholders(name: str) -> OutputPatch | None:
            patch = self._patch_for(name)
            return patch and unknowns.with_placeholders(patch, for_new_stack=self._job.is_new)

        with self._pulumi.quietly():
            self._probe = self._pulumi.relayed(placeholders)

    def _conclude_plan(self, plan: Plan, guessed: bool) -> None:
        job, baseline = self._job, self._baseline
        if guessed:
            plan = unknowns.doubt(plan, baseline.plan if baseline and not baseline.error else None)
        if self._probe and not self._probe.error and self._probe.served:
            plan = unknowns.narrow(plan, self._probe.plan)
        job.plan = plan
        if baseline and plan.has_changes and (baseline.error or differ(baseline.plan, plan)):
            job.because = tuple(Cause(step, patch.names) for step, patch in sorted(job.basis.items()))

    def _conclude_failure(self, error: PipelineError, relay_problem: str | None, guessed: bool) -> None:
        """A failure that applying a producer may cure is no failure yet."""
        job, cause = self._job, last_line(error)
        removed = [f"`{name}` of {step}" for step, patch in job.basis.items() for name in patch.removed]
        unapplied = [each.id for each in self.awaited() if each.id not in job.basis and _will_act(each)]
        declared = [step for step in unapplied if step in self._run.graph.declared_producers(job.id)]
        fails_anyway = self._baseline and self._baseline.error and last_line(self._baseline.error) == cause
        if removed and not fails_anyway:
            self._defer(f"It fails without {some(removed)}: {cause}")
        elif guessed and not (self._probe and self._probe.error and last_line(self._probe.error) == cause):
            self._defer(
                f"It can't be previewed while outputs of {some(sorted(job.basis))} are unknown: {cause}"
            )
        elif declared and not _INCURABLE.search(error.message):
            self._defer(f"It can't be previewed until {some(declared)} is applied: {cause}")
        elif job.is_new and (relay_problem and self._latest and self._latest.reads):
            self._defer(f"A new stack can read others only through the relay, and {relay_problem}.")
        elif job.is_new and self._pulumi.needs_service:
            self._defer(
                f"It uses ESC or the service's secrets, so it can't be previewed until it exists: {cause}"
            )
        else:
            job.fail(error)

    def _defer(self, reason: str) -> None:
        self._job.end("deferred", reason)


def _patch_of(producer: Job) -> OutputPatch | None:
    """What a consumer must be told of this producer, if its plan is made and says anything new."""
    if not producer.planned or producer.plan is None:
        return None
    patch = producer.plan.patch(new_stack=producer.is_new)
    return patch if patch.names or patch.new_stack else None


def _will_act(producer: Job) -> bool:
    return not producer.dormant and (producer.plan is None or producer.plan.has_changes)


def differ(one: Plan, other: Plan) -> bool:
    return one.resources != other.resources or one.output_changes != other.output_changes


def last_line(error: PipelineError) -> str:
    """Of a traceback, the line that says what went wrong."""
    lines = [line.strip() for line in error.message.splitlines() if line.strip()]
    return (lines[-1] if "Traceback" in error.message else lines[0])[:300] if lines else ""


def note_edges(run: RunState, job: Job, preview: Preview) -> None:
    assert job.pulumi is not None
    run.graph.add(run.pipeline.found_edges(job.pulumi.stack, preview.reads, "plan"))
    if not preview.error:
        # What the program reads now is what counts: an edge may have gone, or turned round.
        run.graph.drop(job.id, "state")


def undeployed_producers(run: RunState, job: Job, preview: Preview) -> list[str]:
    """The steps outside the run that the program read, and that have nothing deployed."""
    assert job.pulumi is not None
    empty = (name for name, outputs in preview.reads.items() if not outputs)
    producers = {run.pipeline.producer_of(job.pulumi.stack, name) for name in empty}
    outside = [run.pipeline.stacks[step] for step in producers if step and step not in run.jobs]
    if run.request.selection.upstream:
        return []
    return sorted(stack.id for stack in outside if not run.deployed.inventory.summary(stack).resources)


def not_deployed(producers: list[str], error: PipelineError | None) -> StepFailed:
    said = f"{last_line(error)}\n" if error else ""
    return StepFailed(
        f"{said}It reads {some(producers)}, which isn't deployed and isn't in this run.",
        f"Add --upstream, or first run: {command('deploy', producers)}",
    )
