"""A report as a pull-request comment: what is gravest first, and the rest folded."""

from collections.abc import Iterator
from typing import NamedTuple

from pulumi_pipeline.model.report import REPORT_MARK, Report, StepReport
from pulumi_pipeline.model.wording import count
from pulumi_pipeline.render import markdown_changes as changes
from pulumi_pipeline.render.graph import flowchart
from pulumi_pipeline.render.markdown_text import clip, clip_middle, code, fenced, folded, prose, table
from pulumi_pipeline.render.phrases import GRAVE, all_notes, because, counted, findings, has_drifted, outcome

# GitHub takes 65,536 characters. The rest is room for a line of the poster's own.
COMMENT_LIMIT = 65_000
# Past this, nobody can read the picture.
_MOST_NODES = 60
_MOST_EDGES = 200
_ALL = 1 << 30
_VERDICTS = {
    "refused": "⛔ **Refused by {}**",
    "waived": "⚠️ **Waived: {}**",
    "warned": "**Warning from {}**",
}


class _Room(NamedTuple):
    """How much of each part is shown."""

    values: bool = True
    harmless_changes: int = _ALL
    graph: bool = True
    rows: int = _ALL
    remarks: int = _ALL
    text: int = 4000
    grave_as_table: bool = True


_TIGHT = _Room(values=False, harmless_changes=0, graph=False, rows=30, remarks=5, text=400)
# Tried in turn, until the text fits.
_ROOMS = (
    _Room(),
    _Room(values=False),
    _Room(values=False, harmless_changes=10, remarks=50),
    _Room(values=False, harmless_changes=0, rows=200, remarks=20, text=1000),
    _TIGHT,
    _TIGHT._replace(grave_as_table=False),
    _TIGHT._replace(grave_as_table=False, rows=0, remarks=1, text=200),
)


def markdown(report: Report, limit: int = COMMENT_LIMIT) -> str:
    """At most `limit` characters. Only where the bare names of the deletes and replaces pass that are
    some of them counted and not named, and then the text opens by saying so."""
    for room in _ROOMS:
        grave = changes.grave_table(report) if room.grave_as_table else changes.grave_names(report, _ALL)
        text = _document(report, room, grave)
        if _length(text) <= limit:
            return text
    total = len(changes.grave(report))

    def naming(most: int) -> str:
        caution = (
            f"> [!CAUTION]\n> **{total - most:,} of the {total:,} deletes and replaces are not named here**, "
            "since their names alone pass the size limit. Don't approve from this text: read the JSON report."
        )
        return _document(report, _ROOMS[-1], changes.grave_names(report, most), caution)

    fitting, too_many = 0, total
    while too_many - fitting > 1:
        middle = (fitting + too_many) // 2
        fitting, too_many = (middle, too_many) if _length(naming(middle)) <= limit else (fitting, middle)
    return naming(fitting)


def _length(text: str) -> int:
    return len(text.encode("utf-16-le")) // 2


def _document(report: Report, room: _Room, grave: str, caution: str = "") -> str:
    steps = sorted((step for step in report.steps if _rank(step) is not None), key=lambda s: _rank(s) or 0)
    detailed = steps if room.harmless_changes else ()
    details = [changes.details(step, room.harmless_changes, values=room.values) for step in detailed]
    details += [_graph(report, steps)] if room.graph else []
    blocks = [
        f"<!-- {REPORT_MARK} -->",
        f"### {'' if report.ok else '❌ '}{prose(outcome(report))}",
        caution,
        _totals(report),
        f"#### Deletes and replaces\n\n{grave}" if grave else "",
        *_step_table(report, steps, room),
        *_gates(report, room),
        *_failures(steps, room),
        *_notes(report, room),
        "#### Details" * any(details),
        *details,
        "_Detail was left out to fit the size limit. The JSON report has all of it._" * (room != _ROOMS[0]),
    ]
    return "\n\n".join(filter(None, blocks)) + "\n"


def _rank(step: StepReport) -> int | None:
    """A step's place in the table. None for one that a reviewer needn't look at."""
    concerns = (
        any(change.op in GRAVE for change in step.resources),
        step.status in ("failed", "refused") or has_drifted(step),
        step.status in ("deferred", "cancelled"),
        step.has_changes or step.new_stack_in,
        step.status == "skipped" or not step.previewed,
    )
    return next((rank for rank, applies in enumerate(concerns) if applies), None)


def _totals(report: Report) -> str:
    said = changes.bold_tally(change for step in report.steps for change in step.resources)
    changing = sum(step.has_changes for step in report.steps)
    where = f"{changing:,} of {count(len(report.steps), 'step')}"
    known = all(step.status in ("ok", "skipped") and not has_drifted(step) for step in report.steps)
    if changing:
        said = f"{said or 'No resources change, but outputs or stacks do,'} in {where}."
    elif known and any(step.previewed for step in report.steps):
        said = "No changes."
    waived = sorted({gate.name for _, gate in report.all_gates() if gate.verdict == "waived"})
    waivers = f"**Waived:** {', '.join(map(code, waived))}." if waived else ""
    return " ".join(filter(None, (said, waivers, report.commit and f"Commit {code(report.commit[:10])}.")))


def _step_table(report: Report, steps: list[StepReport], room: _Room) -> Iterator[str]:
    rows = [
        [
            code(step.id),
            step.status if step.status in ("ok", "skipped") else f"**{step.status}**",
            _gist(step),
            prose(clip(step.reason or because(step), min(room.text, 300))),
        ]
        for step in steps[: room.rows]
    ]
    if rows:
        yield "#### Steps"
        yield table(["Step", "Status", "Changes", "Why"], rows)
    if len(steps) > len(rows):
        yield f"{count(len(steps) - len(rows), 'step')} with changes or remarks left out of the table."
    quiet = [code(step.id) for step in report.steps if _rank(step) is None]
    if quiet:
        title = f"{count(len(quiet), 'step')} with no changes"
        yield folded(title, ", ".join(quiet)) if len(quiet) <= room.rows else f"{title}."


def _gist(step: StepReport) -> str:
    outputs = step.outputs
    said = [
        "**drifted**" * has_drifted(step),
        changes.bold_tally(step.resources),
        f"**{count(len(outputs.removed), 'output')} removed**" * bool(outputs.removed),
        count(len(outputs.added + outputs.changed), "output") * bool(outputs.added or outputs.changed),
        "new stack" * bool(step.new_stack_in),
        f"**{len(step.unplanned):,} beyond its plan**" * bool(step.unplanned),
    ]
    return ", ".join(filter(None, said)) or ("none" if step.previewed else "ran" * step.applied)


def _listed(remarks: list[str], room: _Room) -> str:
    lines = [f"- {prose(clip(remark, room.text))}" for remark in remarks[: room.remarks]]
    more = [f"- And {len(remarks) - len(lines):,} more."] * (len(remarks) > len(lines))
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
    """The steps of the table, and those of the run that read them."""
    affected = {step.id for step in steps}
    edges = [(producer, step.id) for step in report.steps for producer in step.needs if producer in affected]
    drawn = affected | {consumer for _, consumer in edges}
    if not drawn:
        return ""
    if len(drawn) > _MOST_NODES or len(edges) > _MOST_EDGES:
        return f"The graph of {count(len(drawn), 'step')} is too large to draw here: see `inv graph`."
    labels = {step.id: f"{clip(step.id, 200)} ({_label(step)})" for step in report.steps if step.id in drawn}
    return folded("What is affected", fenced(flowchart(labels, edges), "mermaid"))


def _label(step: StepReport) -> str:
    said = counted(step.resources)
    if said or step.status != "ok":
        return said or step.status
    if has_drifted(step):
        return "drifted"
    return "outputs" if step.has_changes else "no changes" if step.previewed else "no preview"
