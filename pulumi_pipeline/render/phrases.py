"""What a report comes to in words, for the terminal and for Markdown alike."""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable
from typing import NamedTuple

from pulumi_pipeline.model.durations import format_duration
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.report import STACK_TYPE, Operation, Report, ResourceChange, StepReport, Verdict
from pulumi_pipeline.model.request import MUTATIONS
from pulumi_pipeline.model.wording import count, natural, some

# The gravest first.
OPERATIONS: tuple[Operation, ...] = ("delete", "replace", "forget", "move", "update", "import", "create")
# These are never left out of a plan.
GRAVE = OPERATIONS[:2]
# What a refresh has found, by the operation that it makes on the state.
_BY_REFRESH = {"delete": "gone already", "update": "changed outside Pulumi"}
# A report may come from another job's file, so nothing else is made a link.
_ADDRESS = re.compile(r"https?://[A-Za-z0-9._:/%~-]+")


def gravest_first(changes: Iterable[ResourceChange]) -> list[ResourceChange]:
    """Without the stack's own record, which is nothing in the cloud."""
    listed = (change for change in changes if change.type != STACK_TYPE)
    return sorted(listed, key=lambda change: (OPERATIONS.index(change.op), natural(change.name)))


def tally(changes: Iterable[ResourceChange], action: str = "") -> list[tuple[Operation, str]]:
    """Phrases such as "2 deletes" and "1 possible update", each with its operation."""
    counts = Counter((change.op, change.possible) for change in changes if change.type != STACK_TYPE)
    if action == "refresh" and all(op in _BY_REFRESH for op, _ in counts):
        # It changes only the state, so nothing here is grave.
        return [
            ("update", f"{number:,} {words}")
            for op, words in _BY_REFRESH.items()
            for (each, _), number in counts.items()
            if each == op
        ]
    return [
        (op, count(counts[op, possible], f"possible {op}" if possible else op))
        for op in OPERATIONS
        for possible in (False, True)
        if counts[op, possible]
    ]


def counted(changes: Iterable[ResourceChange], action: str = "") -> str:
    return ", ".join(phrase for _, phrase in tally(changes, action))


def because(step: StepReport) -> str:
    """ "because network/dev changes `vpc_id`", or nothing. A first deploy needs no other cause."""
    if step.new_stack_in or any(each.type == STACK_TYPE and each.op == "create" for each in step.resources):
        return ""
    causes = (
        f"{cause.producer} changes {some(f'`{name}`' for name in cause.outputs)}" for cause in step.because
    )
    return f"because {' and '.join(causes)}" if step.because else ""


def remarks_on(change: ResourceChange) -> str:
    """What there is to know of a change, beyond its resource and its values."""
    facts = (
        (change.op == "forget", "it leaves the state, and stays in the cloud"),
        (change.old_copy, "an old copy, which an earlier replace left"),
        (change.version_only, "a provider's version only"),
        (change.forced_by, f"forced by {some(change.forced_by)}"),
        (change.delete_first, "deleted before its replacement exists"),
        (change.retained, "the old one stays in the cloud"),
        (change.possible, "possible: depends on an unknown value"),
    )
    return "; ".join(words for holds, words in facts if holds)


def organizations(report: Report) -> str:
    """A sentence, or nothing on a self-managed backend. Steps outside the commonest one are named."""
    steps = grouped((step.organization, step.id) for step in report.steps if step.organization)
    if not steps:
        return ""
    commonest, *others = sorted(steps, key=lambda name: (-len(steps[name]), name))
    exceptions = "; ".join(f"{some(steps[name], 20)} in {name}" for name in others)
    return f"In the organization {commonest}{f', but for {exceptions}' if others else ''}."


def page_of(step: StepReport) -> str:
    """The address of its update in Pulumi Cloud."""
    return step.url if step.url and _ADDRESS.fullmatch(step.url) else ""


def all_notes(report: Report) -> list[str]:
    return [*report.notes, *(f"{step.id}: {note}" for step in report.steps for note in step.notes)]


class Finding(NamedTuple):
    """All that one gate said with one verdict, across the run."""

    verdict: Verdict
    gate: str
    reasons: list[str]


def findings(report: Report) -> list[Finding]:
    """Refusals, then waivers, then warnings. What several steps share is said once."""
    grouped: dict[tuple[Verdict, str], dict[tuple[bool, str], list[str]]] = defaultdict(
        lambda: defaultdict(list)
    )
    for step, gate in report.all_gates():
        for reason in gate.reasons:
            shared = reason.removeprefix(f"{step.id} ") if step else reason
            is_subject = shared != reason
            steps = grouped[gate.verdict, gate.name][is_subject, shared]
            if step and (is_subject or step.id not in reason):
                steps.append(step.id)
    return [
        Finding(verdict, name, [_attributed(steps, *said) for said, steps in reasons.items()])
        for wanted in ("refused", "waived", "warned")
        for (verdict, name), reasons in grouped.items()
        if verdict == wanted
    ]


def _attributed(steps: list[str], is_subject: bool, reason: str) -> str:
    """With `is_subject`, the reason is what followed each step's id."""
    names = some(steps, 20)
    if is_subject:
        return f"{'Each of ' if len(steps) > 1 else ''}{names} {reason}"
    return f"{names}: {reason}" if steps else reason


def outcome(report: Report) -> str:
    """The closing sentence: how the run ended, and how its steps did."""
    statuses = Counter(step.status for step in report.steps)
    refusing = sorted({gate.name for _, gate in report.all_gates() if gate.verdict == "refused"})
    title = f"{report.action.capitalize()}{' (dry run)' if report.dry else ''}"
    if sandboxes := sorted({step.sandbox for step in report.steps if step.sandbox}):
        title += f" of the sandbox{'es' if len(sandboxes) > 1 else ''} {some(sandboxes)}"
    if report.interrupted:
        ending = "was stopped"
    elif statuses["failed"]:
        ending = "failed"
    elif refusing:
        ending = f"was refused by {', '.join(refusing)}"
    elif report.action == "drift" and (drifted := sum(step.has_drifted for step in report.steps)):
        ending = f"was found in {count(drifted, 'step')}"
    else:
        title, ending = ("No drift", "was found") if report.action == "drift" else (title, "done")
    if not report.steps:
        return f"{title} {ending}." if report.interrupted else f"No step to {report.action}."
    steps = ", ".join(f"{number} {status}" for status, number in statuses.most_common())
    untouched = report.action in MUTATIONS and not any(step.applied for step in report.steps)
    comfort = " Nothing was changed." if untouched else ""
    return f"{title} {ending}: {steps}, in {format_duration(report.seconds)}.{comfort}"
