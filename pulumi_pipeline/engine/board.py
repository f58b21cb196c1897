"""All the state of a run. Only the thread that runs the loop changes it, and only by recording a result."""

import logging
from collections.abc import Collection, Iterable

from msgspec.structs import replace

from pulumi_pipeline.cutover import phases as cutover
from pulumi_pipeline.engine.ordering import with_preferences, with_promotion
from pulumi_pipeline.model.errors import ExitCode
from pulumi_pipeline.model.masking import masked
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.report import GateResult, Report
from pulumi_pipeline.repository.commits import resolve
from pulumi_pipeline.rollout import waves
from pulumi_pipeline.sandboxes.entry import labelled
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Result, Snapshot, StepRun
from pulumi_pipeline.steps.states import STATES, State
from pulumi_pipeline.workspace.graph.order import Graph, Waits, in_order, reverse

_log = logging.getLogger(__name__)


class Board:
    def __init__(self, context: RunContext) -> None:
        self._context = context
        self.steps: dict[str, StepRun] = {}
        self.graph = context.pipeline.new_graph()
        self.gates: tuple[GateResult, ...] = ()
        self.notes: list[str] = []
        self.publish(())

    def record(self, step: str, result: Result) -> None:
        """Advance a step by a worker's result, and add the edges that the result has found."""
        _log.debug("%s: %s -> %s", step, self.steps[step].state, _describe(result))
        self.steps[step] = self.steps[step].after(result)
        self.graph.add(result.edges)
        if result.edges_are_whole:
            # What the program reads now is what counts: an edge may have gone, or turned round.
            self.graph.drop(step, "state")

    def end_all(self, states: Collection[State], result: Result) -> None:
        for step in self.in_state(*states):
            self.record(step.id, result)

    def snapshot(self) -> Snapshot:
        return Snapshot(dict(self.steps), self.graph.frozen(), self._at_work, lambda: self._published)

    def publish(self, at_work: Iterable[str]) -> Snapshot:
        """Take a snapshot, and make it the one that workers get from `Snapshot.latest`."""
        self._at_work = frozenset(at_work)
        self._published = self.snapshot()
        return self._published

    def in_state(self, *states: State) -> list[StepRun]:
        return [step for step in self.steps.values() if step.state in states]

    def waits(self) -> dict[str, set[str]]:
        """Return the steps that each step waits for in the apply, by the edges alone."""
        waits = self.graph.waits(self.steps)
        return reverse(waits) if self._context.request.action == "destroy" else waits

    def waits_to_delete(self) -> dict[str, set[str]]:
        """Return the order of a cutover's second phase, in which consumers go first."""
        return self.after_users(reverse(self.waits()))

    def after_users(self, waits: Waits) -> dict[str, set[str]]:
        """Also put each step after the users of what it deletes, even those that have no edge from it."""
        pairs = (
            (consumer, step.id)
            for step in self.steps.values()
            for consumer in step.deletes_after
            if consumer in self.steps
        )
        return with_preferences(waits, pairs)

    def with_promotion(self, waits: Waits) -> dict[str, set[str]]:
        """In a deploy, also make each stack wait for those that `promotion` puts before it."""
        pipeline = self._context.pipeline
        promoted = pipeline.stacks if self._context.request.action == "deploy" else ()
        return with_promotion(pipeline.config, waits, promoted)

    def order(self) -> list[str]:
        """Return the steps in dependency order with ties by name, or the reverse of that for a destroy."""
        waits = self.graph.waits(self.steps)
        steps = list(in_order(waits if self.graph.cycle(self.steps) else self.with_promotion(waits)))
        return steps[::-1] if self._context.request.action == "destroy" else steps

    def block_what_waits(self) -> None:
        """Block each step that waits for a held one, or under `--keep-going` for a failed one."""
        request, waits = self._context.request, self.waits()
        causes = {
            step.id: "a hold keeps out of this run" if "hold" in step.gates else "was refused"
            for step in self.in_state("held")
        }
        if request.keep_going and request.mutates:
            causes |= {step.id: "failed" for step in self.in_state("failed")}
        behind: dict[str, str] = {}
        for step in (self.steps[name] for name in in_order(waits)):
            ahead = (behind.get(name, name) for name in sorted(waits[step.id]))
            if cause := next((name for name in ahead if name in causes), None):
                behind[step.id] = cause
                if "blocked" in STATES[step.state].next_states and not step.applied:
                    self.record(step.id, Result("blocked", f"It waits for {cause}, which {causes[cause]}."))

    def report(self) -> Report:
        steps = [self.steps[step] for step in self.order()]
        return report_of(self._context, steps, self.graph, self.gates, self.notes)


def _describe(result: Result) -> str:
    """Give a result's state and its reasons, for the debug log."""
    parts = [
        result.state,
        result.waits_for and f"waits for {', '.join(sorted(result.waits_for))}",
        ", ".join(f"{gate.name} {gate.verdict}" for gate in result.gates),
        result.reason or (result.error and result.error.message),
    ]
    return "; ".join(part for part in parts if isinstance(part, str) and part)


def report_of(
    context: RunContext,
    steps: Collection[StepRun],
    graph: Graph,
    gates: tuple[GateResult, ...] = (),
    notes: Iterable[str] = (),
) -> Report:
    """Build the run's report for these steps, with its secrets masked."""
    git = context.pipeline.git
    report = Report(
        action=context.request.verb,
        ok=False,
        commit=resolve(git, "HEAD") if git else None,
        seconds=context.now(),
        gates=gates,
        steps=tuple(
            replace(masked(step.report(graph.producers(step.id))), created=step.id in context.created)
            for step in steps
        ),
        dry=context.request.dry,
        interrupted=context.interrupt.requested or any(step.state == "declined" for step in steps),
        notes=tuple(map(redact, (*notes, *cutover.notes(steps), *waves.notes(context, steps)))),
        run=context.run_id,
        revert=context.request.revert.report if context.request.revert else None,
        why=redact(context.request.why) or None,
    )
    if context.request.in_sandbox:
        report = replace(report, steps=tuple(labelled(step, context.pipeline) for step in report.steps))
    return replace(report, ok=report.exit_code == ExitCode.DONE)
