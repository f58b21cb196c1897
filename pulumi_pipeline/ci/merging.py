"""Merges the reports of a run's CI jobs into one."""

from collections.abc import Iterable, Mapping
from typing import get_args

from msgspec.structs import replace

from pulumi_pipeline.model.errors import ExitCode, PipelineError
from pulumi_pipeline.model.ids import scope_of, stack_of
from pulumi_pipeline.model.report import GateResult, Report, StepReport, Verdict
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.workspace.graph.order import in_order

_GRAVEST_LAST = ("skipped", "ok", "deferred", "cancelled", "refused", "failed")
_NO_REPORT = "Its job left no report: it didn't start, or it was cut short."


def merge(reports: Mapping[str, Report], expected: Iterable[str] = ()) -> Report:
    """Merge reports, given by file name. An expected step that none of them has is `cancelled`."""
    first = next(iter(reports.values()), Report(action="deploy", ok=False))
    for name, report in reports.items():
        if _run_of(report) != _run_of(first):
            raise PipelineError(
                f"{next(iter(reports))} is of {_run_of(first)}, and {name} of {_run_of(report)}.",
                "Merge only the reports of one pipeline's jobs.",
            )
    steps: dict[str, StepReport] = {}
    for step in (step for report in reports.values() for step in report.steps):
        steps[step.id] = max(steps.get(step.id, step), step, key=_severity)
    missing = set(expected) - steps.keys()
    for name in missing:
        steps[name] = StepReport(
            id=name, scope=scope_of(name), stack=stack_of(name), status="cancelled", reason=_NO_REPORT
        )
    order = in_order({step.id: steps.keys() & set(step.needs) for step in steps.values()})
    merged = replace(
        first,
        seconds=max((report.seconds for report in reports.values()), default=0),
        gates=_gates(gate for report in reports.values() for gate in report.gates),
        steps=tuple(steps[name] for name in order),
        interrupted=any(report.interrupted for report in reports.values()),
        notes=_notes(reports.values()),
        # Each job is a run of its own in the history.
        run=first.run if len(reports) == 1 else None,
    )
    if missing and merged.exit_code == ExitCode.DONE:
        merged = replace(merged, interrupted=True)
    return replace(merged, ok=merged.exit_code == ExitCode.DONE)


def _run_of(report: Report) -> str:
    return f"a {'dry ' if report.dry else ''}{report.action} at {report.commit or 'no commit'}"


def _severity(step: StepReport) -> tuple[int, int]:
    return _GRAVEST_LAST.index(step.status), len(step.resources)


def _gates(gates: Iterable[GateResult]) -> tuple[GateResult, ...]:
    found: dict[str, GateResult] = {}
    for gate in gates:
        pair = sorted(
            (found.get(gate.name, gate), gate), key=lambda each: -get_args(Verdict).index(each.verdict)
        )
        found[gate.name] = replace(pair[0], reasons=tuple(dict.fromkeys(pair[0].reasons + pair[1].reasons)))
    return tuple(found.values())


def _notes(reports: Iterable[Report]) -> tuple[str, ...]:
    """Label each note with its job's steps, because a later job may have dealt with it."""
    whose: dict[str, list[str]] = {}
    for report in reports:
        for note in report.notes:
            whose.setdefault(note, []).extend(step.id for step in report.steps)
    return tuple(f"After {some(steps, 3)}: {note}" if steps else note for note, steps in whose.items())
