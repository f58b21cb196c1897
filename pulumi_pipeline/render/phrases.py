"""What a report comes to in words, for the terminal and for Markdown alike."""

import json
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from typing import Any, NamedTuple

from pulumi_pipeline.model.durations import format_duration
from pulumi_pipeline.model.redaction import SECRET
from pulumi_pipeline.model.report import STACK_TYPE, Operation, Report, ResourceChange, StepReport, Verdict
from pulumi_pipeline.model.request import MUTATIONS
from pulumi_pipeline.model.values import SHOWN_UNKNOWN
from pulumi_pipeline.model.wording import count, some

# The gravest first.
OPERATIONS: tuple[Operation, ...] = ("delete", "replace", "update", "import", "create")
# These are never left out of a plan.
GRAVE = OPERATIONS[:2]


def gravest_first(changes: Iterable[ResourceChange]) -> list[ResourceChange]:
    """Without the stack's own record, which is nothing in the cloud."""
    listed = (change for change in changes if change.type != STACK_TYPE)
    return sorted(listed, key=lambda change: OPERATIONS.index(change.op))


def tally(changes: Iterable[ResourceChange]) -> list[tuple[Operation, str]]:
    """Phrases such as "2 deletes" and "1 possible update", each with its operation."""
    counts = Counter((change.op, change.possible) for change in changes if change.type != STACK_TYPE)
    return [
        (op, count(counts[op, possible], "possible " * possible + op))
        for op in OPERATIONS
        for possible in (False, True)
        if counts[op, possible]
    ]


def counted(changes: Iterable[ResourceChange]) -> str:
    return ", ".join(phrase for _, phrase in tally(changes))


def because(step: StepReport) -> str:
    """ "because network/dev changes `vpc_id`", or nothing."""
    causes = (
        f"{cause.producer} changes {some(f'`{name}`' for name in cause.outputs)}" for cause in step.because
    )
    return f"because {' and '.join(causes)}" if step.because else ""


def particulars(change: ResourceChange) -> str:
    """What there is to know of a change, beyond its operation and its resource."""
    said = []
    if change.forced_by:
        said.append(f"forced by {some(change.forced_by)}")
    elif change.op in ("update", "replace"):
        said.append(some(change.properties))
    if change.delete_first:
        said.append("deleted before its replacement exists")
    if change.possible:
        said.append("possible: depends on an unknown value")
    return "; ".join(filter(None, said))


def shown_value(value: Any) -> str:
    return str(value) if value in (SECRET, SHOWN_UNKNOWN) else json.dumps(value, ensure_ascii=False)


def old_and_new(change: ResourceChange) -> Iterator[tuple[str, str, str]]:
    """Each property that has a value to show: its name, its old value or nothing, and its new one."""
    for name in change.properties:
        old = shown_value(change.before[name]) if name in change.before else ""
        if name in change.values or old:
            yield name, old, shown_value(change.values[name]) if name in change.values else "(unset)"


def all_notes(report: Report) -> list[str]:
    return [*report.notes, *(f"{step.id}: {note}" for step in report.steps for note in step.notes)]


class Finding(NamedTuple):
    """All that one gate said with one verdict, across the run."""

    verdict: Verdict
    gate: str
    reasons: list[str]


def findings(report: Report) -> list[Finding]:
    """Refusals, then waivers, then warnings. What several steps share is said once."""
    grouped: dict[tuple[Verdict, str], dict[str, list[str]]] = defaultdict(lambda: defaultdict(list))
    for step, gate in report.all_gates():
        for reason in gate.reasons:
            shared = reason.removeprefix(step.id) if step and reason.startswith(f"{step.id} ") else reason
            steps = grouped[gate.verdict, gate.name][shared]
            if step and (shared != reason or step.id not in reason):
                steps.append(step.id)
    return [
        Finding(verdict, name, [_attributed(reason, steps) for reason, steps in reasons.items()])
        for wanted in ("refused", "waived", "warned")
        for (verdict, name), reasons in grouped.items()
        if verdict == wanted
    ]


def _attributed(reason: str, steps: list[str]) -> str:
    """A reason that starts with a space had its step's id there."""
    names = some(steps, 20)
    if reason.startswith(" "):
        return f"{'Each of ' * (len(steps) > 1)}{names}{reason}"
    return f"{names}: {reason}" if steps else reason


def has_drifted(step: StepReport) -> bool:
    return bool(step.drift and (step.drift.changed or step.drift.deleted))


def outcome(report: Report) -> str:
    """The closing sentence: how the run ended, and how its steps did."""
    statuses = Counter(step.status for step in report.steps)
    refusing = sorted({gate.name for _, gate in report.all_gates() if gate.verdict == "refused"})
    title = f"{report.action.capitalize()}{' (dry run)' * report.dry}"
    if report.interrupted:
        ending = "was stopped"
    elif statuses["failed"]:
        ending = "failed"
    elif refusing:
        ending = f"was refused by {', '.join(refusing)}"
    elif any(map(has_drifted, report.steps)):
        ending = f"was found in {count(sum(map(has_drifted, report.steps)), 'step')}"
    else:
        title, ending = ("No drift", "was found") if report.action == "drift" else (title, "done")
    if not report.steps:
        return f"{title} {ending}." if report.interrupted else f"No step to {report.action}."
    steps = ", ".join(f"{number} {status}" for status, number in statuses.most_common())
    untouched = report.action in MUTATIONS and not any(step.applied for step in report.steps)
    comfort = " Nothing was changed." if untouched else ""
    return f"{title} {ending}: {steps}, in {format_duration(report.seconds)}.{comfort}"
