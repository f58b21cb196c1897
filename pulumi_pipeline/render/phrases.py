"""Puts a report into words, for the terminal and for Markdown alike."""

import re
from collections import Counter, defaultdict
from collections.abc import Hashable, Iterable
from typing import NamedTuple

from pulumi_pipeline.model.durations import format_duration
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.report import STACK_TYPE, Operation, Report, ResourceChange, StepReport, Verdict
from pulumi_pipeline.model.request import MUTATIONS
from pulumi_pipeline.model.wording import count, natural, some

# The gravest first.
OPERATIONS: tuple[Operation, ...] = (
    "unknown", "delete", "replace", "forget", "move", "restore", "update", "import", "create",
)  # fmt: skip
# These are never left out of a plan.
GRAVE = OPERATIONS[:3]
# What it means when Pulumi gives one of these, which are no properties, as the key of a replace.
_FORCED_BY = {
    "provider": "its provider's change",
    "replaceWith": "the option replaceWith",
    "deletedWith": "the option deletedWith",
    "#initerror": "the option replaceOnChanges",
    "id": "a request to replace it",
}
# What a refresh has found, by the operation that it makes on the state.
_BY_REFRESH = {"delete": "gone already", "update": "changed outside Pulumi"}
# A report may come from another job's file, so nothing else is made a link.
_ADDRESS = re.compile(r"https?://[A-Za-z0-9._:/%~-]+")


def is_stack_record(change: ResourceChange) -> bool:
    """Tell whether a change is only to the stack's own record, which is nothing in the cloud."""
    return change.type == STACK_TYPE and not change.destructive


def gravest_first(changes: Iterable[ResourceChange]) -> list[ResourceChange]:
    """Sort changes by operation and then by name, without the stack's own record."""
    listed = (change for change in changes if not is_stack_record(change))
    return sorted(listed, key=lambda change: (OPERATIONS.index(change.op), natural(change.name)))


def _moves_among(changes: Iterable[ResourceChange]) -> int:
    """Count each move once, though both of its stacks list it, each under its own URN."""
    urns: dict[Hashable, dict[tuple[str, ...], set[str]]] = defaultdict(lambda: defaultdict(set))
    for each in changes:
        if each.op == "move":
            move = each.type, each.id or each.name, str(each.options_before), str(each.options)
            urns[move][tuple(each.urn.split("::")[:2])].add(each.urn)
    return sum(max(map(len, by_stack.values())) for by_stack in urns.values())


def tally(changes: Iterable[ResourceChange], action: str = "") -> list[tuple[Operation, str]]:
    """Count changes in phrases such as "2 deletes" and "1 possible update", each with its operation."""
    listed = [change for change in changes if not is_stack_record(change)]
    counts = Counter((change.op, change.possible) for change in listed)
    if counts["move", False]:
        counts["move", False] = _moves_among(listed)
    if action == "refresh" and all(op in _BY_REFRESH for op, _ in counts):
        # It changes only the state, so nothing here is grave.
        return [
            ("update", f"{number:,} {words}")
            for op, words in _BY_REFRESH.items()
            for (each, _), number in counts.items()
            if each == op
        ]
    return [
        (op, count(counts[op, possible], "possible " * possible + op + " operation" * (op == "unknown")))
        for op in OPERATIONS
        for possible in (False, True)
        if counts[op, possible]
    ]


def counted(changes: Iterable[ResourceChange], action: str = "") -> str:
    return ", ".join(phrase for _, phrase in tally(changes, action))


def because(step: StepReport) -> str:
    """Say "because network/dev changes `vpc_id`", or nothing. A first deploy needs no other cause."""
    if step.new_stack_in or any(each.type == STACK_TYPE and each.op == "create" for each in step.resources):
        return ""
    causes = [
        f"{cause.producer} changes {some(f'`{name}`' for name in cause.outputs)}"
        for cause in step.because
        if cause.outputs
    ]
    if untraced := [cause.producer for cause in step.because if not cause.outputs]:
        causes.append(f"an output of {' or '.join(untraced)} changes")
    return f"because {' and '.join(causes)}" if causes else ""


def remarks_on(change: ResourceChange) -> str:
    """Say what there is to know of a change, beyond its resource and its values."""
    forcing = (key if key in change.properties else _FORCED_BY.get(key, key) for key in change.forced_by)
    is_replace = change.op == "replace"
    facts = (
        (change.op == "forget" and not change.reason, "it leaves the state, and stays in the cloud"),
        (change.op == "restore", "its old copy becomes the live resource again"),
        (
            change.old_copy and change.op != "restore" and not change.reason,
            "an old copy, which an earlier replace left",
        ),
        (change.version_only, "a provider's version only"),
        (change.forced_by, f"forced by {some(forcing)}"),
        (is_replace and "import" in change.options, "another object is imported in its place"),
        (is_replace and "import" in change.options and change.delete_can_wait, "the old one is deleted"),
        (change.reason, change.reason or ""),
        (change.delete_first and is_replace, "deleted before its replacement exists"),
        (change.delete_first and not is_replace, "deleted first, as part of a replace"),
        (change.retained, "the old one stays in the cloud"),
        (change.view_of, f"done inside {change.view_of}"),
        (change.possible, "possible: depends on an unknown value"),
    )
    return "; ".join(words for holds, words in facts if holds)


def organizations(report: Report) -> str:
    """Name the commonest organization, and the steps outside it. A self-managed backend has none."""
    steps = grouped((step.organization, step.id) for step in report.steps if step.organization)
    if not steps:
        return ""
    commonest, *others = sorted(steps, key=lambda name: (-len(steps[name]), name))
    exceptions = "; ".join(f"{some(steps[name], 20)} in {name}" for name in others)
    return f"In the organization {commonest}{f', but for {exceptions}' if others else ''}."


def page_of(step: StepReport) -> str:
    """Return the address of a step's update in Pulumi Cloud, or nothing."""
    return step.url if step.url and _ADDRESS.fullmatch(step.url) else ""


def all_notes(report: Report) -> list[str]:
    return [*report.notes, *(f"{step.id}: {note}" for step in report.steps for note in step.notes)]


class Finding(NamedTuple):
    """All that one gate said with one verdict, across the run."""

    verdict: Verdict
    gate: str
    reasons: list[str]


def findings(report: Report) -> list[Finding]:
    """List refusals, then waivers, then warnings. A reason that several steps share is given once."""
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
    """Put the steps' names before a reason. With `is_subject`, they are the subject of its sentence."""
    names = some(steps, 20)
    if is_subject:
        return f"{'Each of ' if len(steps) > 1 else ''}{names} {reason}"
    return f"{names}: {reason}" if steps else reason


def outcome(report: Report) -> str:
    """Write the closing sentence: how the run ended, and how its steps did."""
    is_drift = report.action == "drift"
    statuses = Counter(
        "drifted" if is_drift and step.has_drifted and step.status == "ok" else step.status
        for step in report.steps
    )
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
    elif statuses["drifted"]:
        ending = "was found"
    else:
        title, ending = ("No drift", "was found") if report.action == "drift" else (title, "done")
    if not report.steps:
        return f"{title} {ending}." if report.interrupted else f"No step to {report.action}."
    steps = ", ".join(f"{number} {status}" for status, number in statuses.most_common())
    untouched = report.action in MUTATIONS and not any(step.applied for step in report.steps)
    comfort = " Nothing was changed." if untouched else ""
    if untouched and (created := sorted(step.id for step in report.steps if step.created)):
        stacks = count(len(created), "empty stack")
        comfort = f" Nothing was deployed, but the backend now has {stacks}: {some(created)}."
    return f"{title} {ending}: {steps}, in {format_duration(report.seconds)}.{comfort}"
