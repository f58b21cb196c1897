"""Writes a report as a pull-request comment, with what is gravest first and the rest folded."""

from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from pulumi_pipeline.model.report import REPORT_MARK, Report, StepReport
from pulumi_pipeline.model.wording import count
from pulumi_pipeline.render.markdown import changes
from pulumi_pipeline.render.markdown.text import clip, clip_middle, code, fenced, folded, prose, table
from pulumi_pipeline.render.phrases import (
    GRAVE,
    all_notes,
    because,
    counted,
    findings,
    organizations,
    outcome,
    page_of,
    tally,
)
from pulumi_pipeline.render.plan.groups import groups_of
from pulumi_pipeline.render.reverts import LOST, destinations, what_is_lost
from pulumi_pipeline.render.views.graph import flowchart

# GitHub takes 65,536 characters. The rest is room for a line of the poster's own.
COMMENT_LIMIT = 65_000
# Past this, nobody can read the picture.
_MOST_NODES = 60
_MOST_EDGES = 200
_FEW_DELETES = 20
_ALL = 1 << 30
_LEFT_OUT = "_Detail was left out to fit the size limit. The JSON report has all of it._"
_VERDICTS = {
    "refused": "⛔ **Refused by {}**",
    "waived": "⚠️ **Waived: {}**",
    "warned": "**Warning from {}**",
}


class _Room(NamedTuple):
    """How much of each part is shown."""

    in_full: bool = True
    graph: bool = True
    changes: int = _ALL
    change_rows: int = _ALL
    rows: int = _ALL
    remarks: int = _ALL
    text: int = 4000
    grave_as_table: bool = True
    # How many deletes and replaces are named.
    grave: int = _ALL


_BRIEF = _Room(in_full=False, graph=False, rows=200, remarks=20, text=1000)
_TIGHT = _BRIEF._replace(change_rows=150, rows=30, remarks=5, text=400)
_TIGHTEST = _TIGHT._replace(grave_as_table=False, changes=0, rows=0, remarks=1, text=200)
# Tried in turn, until the text fits.
_ROOMS = (_Room(), _Room(in_full=False), _BRIEF, _TIGHT._replace(change_rows=_ALL), _TIGHT)


def markdown(report: Report, limit: int = COMMENT_LIMIT) -> str:
    """Write the comment in at most `limit` characters.

    Detail is cut first, then the commonest changes. Deletes and replaces are only counted if their names
    alone pass the limit, and then the comment opens by saying so.
    """
    document = _Document(report)

    def fits(room: _Room) -> bool:
        return len(document.text(room).encode("utf-16-le")) // 2 <= limit

    def most(room: _Room, part: str, at_most: int) -> _Room:
        def holding(number: int) -> _Room:
            return room._replace(**{part: number})  # type: ignore[arg-type]

        return holding(max(0, bisect_left(range(at_most + 1), True, key=lambda n: not fits(holding(n))) - 1))

    for room in _ROOMS:
        if fits(room):
            return document.text(room)
    for room in (_TIGHT, _TIGHT._replace(grave_as_table=False), _TIGHTEST):
        if fits(room._replace(changes=0)):
            return document.text(most(room, "changes", len(document.blocks)))
    return document.text(most(_TIGHTEST, "grave", len(document.grave)))


class _Document:
    def __init__(self, report: Report) -> None:
        self._report = report
        groups = groups_of(report, detail=False)
        self.grave = changes.grave(report)
        self._grave_table = changes.grave_table(report, groups)
        # The table says all of a delete, so many aren't said twice. A few are, for whoever skips it.
        shown = (each for each in groups if each.kind != "delete" or len(self.grave) <= _FEW_DELETES)
        self.blocks = changes.blocks_of(report, shown, detail=False)
        ranks = {step.id: _rank(step, report.action) for step in report.steps}
        notable = (step for step in report.steps if ranks[step.id] is not None)
        self._steps = sorted(notable, key=lambda step: ranks[step.id] or 0)

    def _warning(self) -> str:
        """Count a plan's deletes and replaces for the heading, where a bare "ok" would read as approval."""
        report, grave = self._report, [change for _, change in self.grave]
        is_plan = report.ok and (report.action == "diff" or report.dry)
        return f"⚠️ {counted(grave)}. " if is_plan and grave else ""

    def text(self, room: _Room) -> str:
        report, steps = self._report, self._steps
        grave = self._grave_table if room.grave_as_table else changes.grave_names(self.grave, room.grave)
        blocks = [
            f"<!-- {REPORT_MARK} -->",
            f"### {'' if report.ok else '❌ '}{self._warning()}{prose(outcome(report))}",
            _caution(len(self.grave), room.grave),
            *_revert(report),
            _totals(report),
            f"#### Deletes and replaces\n\n{grave}" if grave else "",
            *_failures(steps, room),
            *changes.changes(self.blocks, room.changes, room.change_rows),
            *_step_table(report, steps, room),
            *_gates(report, room),
            *_notes(report, room),
            changes.in_full(report, self.blocks) if room.in_full else "",
            _graph(report, steps) if room.graph else "",
            "" if room.in_full else _LEFT_OUT,
        ]
        return "\n\n".join(filter(None, blocks)) + "\n"


def _revert(report: Report) -> list[str]:
    lost = "\n".join(f"- {prose(sentence)}" for sentence in what_is_lost(report))
    return [f"#### {LOST}\n\n{lost}" if lost else "", *map(prose, destinations(report))]


def _caution(total: int, named: int) -> str:
    if named >= total:
        return ""
    return (
        f"> [!CAUTION]\n> **{total - named:,} of the {total:,} deletes and replaces are not named here**, "
        "since their names alone pass the size limit. Don't approve from this text: read the JSON report."
    )


def _rank(step: StepReport, action: str) -> int | None:
    """Rank a step for the table, lowest first. Return None for one that a reviewer needn't look at."""
    concerns = (
        any(op in GRAVE for op, _ in tally(step.resources, action)),
        step.status in ("failed", "refused") or step.has_drifted,
        step.status in ("deferred", "cancelled"),
        step.has_changes or step.new_stack_in,
        step.status == "skipped" or not step.previewed,
    )
    return next((rank for rank, applies in enumerate(concerns) if applies), None)


def _totals(report: Report) -> str:
    said = changes.bold_tally((change for step in report.steps for change in step.resources), report.action)
    changing = sum(step.has_changes for step in report.steps)
    where = f"{changing:,} of {count(len(report.steps), 'step')}"
    known = all(step.status in ("ok", "skipped") and not step.has_drifted for step in report.steps)
    if changing:
        said = f"{said or 'No resources change, but outputs or stacks do,'} in {where}."
    elif known and any(step.previewed for step in report.steps):
        said = "No changes."
    waived = sorted({gate.name for _, gate in report.all_gates() if gate.verdict == "waived"})
    waivers = f"**Waived:** {', '.join(map(code, waived))}." if waived else ""
    commit = report.commit and f"Commit {code(report.commit[:10])}."
    return " ".join(filter(None, (said, waivers, commit, prose(clip(organizations(report), 500)))))


def _step_table(report: Report, steps: list[StepReport], room: _Room) -> Iterator[str]:
    rows = [
        [
            _linked(step),
            step.status if step.status in ("ok", "skipped") else f"**{step.status}**",
            _gist(step, report.action),
            prose(clip(step.reason or because(step), min(room.text, 300))),
        ]
        for step in steps[: room.rows]
    ]
    if rows:
        yield "#### Steps"
        yield table(["Step", "Status", "Changes", "Why"], rows)
    if len(steps) > len(rows):
        yield f"{count(len(steps) - len(rows), 'step')} with changes or remarks left out of the table."
    quiet = [code(step.id) for step in report.steps if _rank(step, report.action) is None]
    if quiet:
        title = f"{count(len(quiet), 'step')} with no changes"
        yield folded(title, ", ".join(quiet)) if len(quiet) <= room.rows else f"{title}."


def _linked(step: StepReport) -> str:
    page = page_of(step)
    return f"[{code(step.id)}]({page})" if page else code(step.id)


def _gist(step: StepReport, action: str) -> str:
    removed, others = step.outputs.removed, step.outputs.added + step.outputs.changed
    facts = (
        (step.has_drifted, "**drifted**"),
        (tally(step.resources), changes.bold_tally(step.resources, action)),
        (removed, f"**{count(len(removed), 'output')} removed**"),
        (others, count(len(others), "output")),
        (step.new_stack_in, "new stack"),
        (tally(step.unapplied), f"not applied: {counted(step.unapplied)}"),
        (step.attempts > 1, f"tried {step.attempts} times"),
        (step.unplanned, f"**{len(step.unplanned):,} beyond its plan**"),
    )
    said = ", ".join(words for holds, words in facts if holds)
    return said or ("none" if step.previewed else "ran" if step.applied else "")


def _listed(remarks: list[str], room: _Room) -> str:
    lines = [f"- {prose(clip(remark, room.text))}" for remark in remarks[: room.remarks]]
    more = [f"- And {len(remarks) - len(lines):,} more."] if len(remarks) > len(lines) else []
    return "\n".join(lines + more)


def _gates(report: Report, room: _Room) -> Iterator[str]:
    found = findings(report)
    passed = {gate.name for _, gate in report.all_gates()} - {finding.gate for finding in found}
    if found or passed:
        yield "#### Gates"
    for verdict, gate, reasons in found:
        yield _VERDICTS[verdict].format(code(gate))
        long = verdict == "warned" and min(len(reasons), room.remarks) > 4
        listed = _listed(reasons, room)
        yield folded(count(len(reasons), "reason"), listed) if long else listed
    if passed:
        yield f"Passed: {', '.join(map(code, sorted(passed)))}."


def _failures(steps: list[StepReport], room: _Room) -> Iterator[str]:
    failed = [step for step in steps if step.error]
    for step in failed[: room.remarks]:
        yield f"#### {code(step.id)} failed"
        yield fenced(clip_middle(step.error or "", room.text))
    if len(failed) > room.remarks:
        yield f"And {len(failed) - room.remarks:,} more failed."


def _notes(report: Report, room: _Room) -> Iterator[str]:
    if notes := all_notes(report):
        yield "#### Notes"
        yield _listed(notes, room)


def _graph(report: Report, steps: list[StepReport]) -> str:
    """Draw the steps of the table, and the steps of the run that read them."""
    affected = {step.id for step in steps}
    edges = [(producer, step.id) for step in report.steps for producer in step.needs if producer in affected]
    drawn = affected | {consumer for _, consumer in edges}
    if len(drawn) < 2:
        return ""
    if len(drawn) > _MOST_NODES or len(edges) > _MOST_EDGES:
        return f"The graph of {count(len(drawn), 'step')} is too large to draw here: see `inv graph`."
    labels = {
        step.id: f"{clip(step.id, 200)} ({_label(step, report.action)})"
        for step in report.steps
        if step.id in drawn
    }
    return folded("What is affected", fenced(flowchart(labels, edges), "mermaid"))


def _label(step: StepReport, action: str) -> str:
    said = counted(step.resources, action)
    if said or step.status != "ok":
        return said or step.status
    if step.has_drifted:
        return "drifted"
    return "outputs" if step.has_changes else "no changes" if step.previewed else "no preview"
