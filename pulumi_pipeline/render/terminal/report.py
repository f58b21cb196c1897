"""Renders a report for a terminal: the plan before an apply, and the summary after it."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from pulumi_pipeline.model.durations import format_duration
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.report import Report, ResourceChange, StepReport
from pulumi_pipeline.model.wording import count, some
from pulumi_pipeline.render.lines import Line, Part, paragraph, plain, table
from pulumi_pipeline.render.phrases import (
    GRAVE,
    all_notes,
    because,
    counted,
    findings,
    gravest_first,
    organizations,
    outcome,
    page_of,
    tally,
)
from pulumi_pipeline.render.reverts import LOST, destinations, what_is_lost
from pulumi_pipeline.render.terminal.changes import change_lines
from pulumi_pipeline.render.views.outputs import changed_outputs

_STYLES = {
    "create": "green",
    "import": "green",
    "update": "yellow",
    "forget": "cyan",
    "move": "cyan",
    "restore": "cyan",
    "unknown": "bold red",
    "replace": "bold red",
    "delete": "bold red",
}
_DONE = {"delete": "deleted", "replace": "replaced", "unknown": "took an unknown step on"}
_STATUS_STYLES = {"ok": "green", "failed": "bold red", "refused": "bold red", "deferred": "yellow"}
_VERDICTS = {
    "refused": ("Refused by {}", "bold red"),
    "waived": ("WAIVED: {}", "bold magenta"),
    "warned": ("Warning from {}", "yellow"),
}
# Past these, steps that are alike share a line.
_MOST_STEPS = 12
_MOST_UNSTARTED_STEPS = 3


class ReportView:
    """Renders one run. It remembers the warnings and notes that it has shown, and shows each once."""

    def __init__(self, width: int | None, *, detail: bool = False, show_providers: bool = False) -> None:
        self._width = width
        self._detail = detail
        self._show_providers = show_providers
        self._warned: set[str] = set()
        self._has_planned = False

    def plan(self, report: Report) -> Iterator[Line]:
        self._has_planned = True
        if report.action == "exec":
            return  # The command is all the plan that there is.
        yield from self._steps(report)
        yield from self._remarks(report)
        yield ""

    def ending(self, report: Report) -> Iterator[Line]:
        """Yield all that hasn't been shown yet, down to the closing sentence."""
        yield from self._summary(report) if self._has_planned else self._steps(report)
        yield from changed_outputs(report)
        for step in report.steps:
            yield from self._failure(step)
        yield from self._remarks(report)
        yield ""
        yield from paragraph(outcome(report), self._width, style="bold green" if report.ok else "bold red")

    def details(self, report: Report) -> Iterator[Line]:
        yield from change_lines(report, self._width, detail=True, show_providers=True)
        yield ""

    def _steps(self, report: Report) -> Iterator[Line]:
        if report.steps:
            yield ""
        if sandboxes := sorted({step.sandbox for step in report.steps if step.sandbox}):
            yield from paragraph(
                f"On the copies in the sandbox {some(sandboxes)}.", self._width, style="cyan"
            )
        if where := organizations(report):
            yield from paragraph(where, self._width, style="dim")
        if lost := list(what_is_lost(report)):
            yield from ([(LOST, "bold red")], *self._prose(*lost), "")
        for sentence in destinations(report):
            yield from paragraph(sentence, self._width, style="cyan")
        yield from self._overview(report)
        yield from change_lines(report, self._width, detail=self._detail, show_providers=self._show_providers)
        if sum(bool(tally(step.resources)) for step in report.steps) > 1:
            every = (change for step in report.steps for change in step.resources)
            yield ""
            yield [("In all: ", "bold"), *_tally(every, report.action)]

    def _overview(self, report: Report) -> Iterator[Line]:
        alike = defaultdict(list)
        is_long = len(report.steps) > _MOST_STEPS and not self._detail
        # The steps of one workspace would each name the same command.
        is_long = is_long or (report.action == "install" and report.dry)
        for step in report.steps:
            reason = step.reason if step.status == "deferred" or not step.previewed else ""
            key = tuple(_gist(step, report.action)), because(step), reason
            alike[*key, "" if is_long else step.id].append(step.id)
        for (gist, cause, reason, _), steps in alike.items():
            if len(steps) > 1:
                yield [(count(len(steps), "step"), "bold"), ", each: ", *gist]
                yield from paragraph(some(steps), self._width, "  ", "dim")
                yield from self._prose(cause, reason)
                continue
            heading: list[Part] = [(steps[0], "bold"), ": ", *gist]
            if cause and self._fits([*heading, f", {cause}"]):
                heading, cause = [*heading, f", {cause}"], ""
            yield heading
            yield from self._prose(cause, reason)

    def _fits(self, line: Line) -> bool:
        return self._width is None or len(plain(line)) <= self._width

    def _prose(self, *texts: str | None) -> Iterator[Line]:
        for text in filter(None, texts):
            yield from paragraph(text, self._width, "  ")

    def _summary(self, report: Report) -> Iterator[Line]:
        if report.interrupted and not any(step.applied for step in report.steps):
            return
        yield ""
        yield [("Summary", "bold")]
        folded = _unstarted(report)
        left_out = {step for steps in folded.values() for step in steps}
        shown = [step for step in report.steps if step.id not in left_out]
        rows = table([status_row(step, report.action) for step in shown], "  ")
        for step, row in zip(shown, rows, strict=True):
            yield row
            if step.applied and not step.error and (page := page_of(step)):
                yield ["    ", (page, "dim")]
            grave = [change for change in step.resources if step.applied and change.destructive]
            for change in gravest_first(grave) if report.deploys else ():
                yield ["    ", (f"{_DONE[change.op]} {change.name}", "bold red"), "  ", (change.type, "dim")]
            if step.unplanned:
                done = some((f"{change.op} {change.name}" for change in gravest_first(step.unplanned)), 20)
                yield from paragraph(f"Beyond its plan: {done}", self._width, "    ", "bold red")
            if left := [f"{change.op} {change.name}" for change in gravest_first(step.unapplied)]:
                yield from paragraph(f"Not applied: {some(left, 20)}", self._width, "    ", "yellow")
            if step.attempts > 1:
                yield from paragraph(f"Tried {step.attempts} times.", self._width, "    ", "yellow")
            if step.reason:
                yield from paragraph(step.reason, self._width, "    ", "dim")
        for (status, reason), steps in folded.items():
            yield from paragraph(f"{len(steps):,} {status}: {some(steps, 20)}", self._width, "  ")
            yield from paragraph(reason, self._width, "    ", "dim")

    def _failure(self, step: StepReport) -> Iterator[Line]:
        if step.error:
            yield ""
            yield [(f"{step.id} failed", "bold red")]
            yield from paragraph(step.error, None, "  ")
            if page := page_of(step):
                yield [("  In Pulumi Cloud: ", "dim"), page]
            if step.log:
                yield [("  Full log: ", "dim"), step.log]

    def _remarks(self, report: Report) -> Iterator[Line]:
        for verdict, gate, reasons in findings(report):
            if verdict == "warned":
                reasons = [reason for reason in reasons if reason not in self._warned]
                self._warned.update(reasons)
            if reasons:
                title, style = _VERDICTS[verdict]
                yield ""
                yield [(title.format(gate), style)]
                yield from self._prose(*reasons)
        notes = [note for note in all_notes(report) if note not in self._warned]
        self._warned.update(notes)
        if notes:
            yield ""
            yield [("Note", "cyan")]
            yield from self._prose(*notes)


def status_row(step: StepReport, action: str) -> list[Part]:
    """Give a step's row in the summary: its status, id, duration and changes."""
    has_done = step.applied and (step.status in ("ok", "refused") or tally(step.resources))
    has_done = has_done or (step.status == "ok" and step.previewed and not step.has_changes)
    done = counted(step.resources, action) or _without_resources(step)
    grave = any(op in GRAVE for op, _ in tally(step.resources, action))
    return [
        (step.status, _STATUS_STYLES.get(step.status, "dim")),
        (step.id, "bold"),
        (format_duration(step.seconds) if step.applied else "", "dim"),
        (done if has_done else "", "bold red" if grave else ""),
    ]


def _unstarted(report: Report) -> dict[tuple[str, str], list[str]]:
    """Group the steps that never began by status and reason. Only groups too large to list are returned."""
    unstarted = (
        step for step in report.steps if step.status in ("skipped", "cancelled") and not step.applied
    )
    alike = grouped(((str(step.status), step.reason), step.id) for step in unstarted if step.reason)
    return {key: steps for key, steps in alike.items() if len(steps) > _MOST_UNSTARTED_STEPS}


def _without_resources(step: StepReport) -> str:
    if step.has_changes:
        return "outputs only" if step.outputs.names else "no resources"
    return "no changes" if step.previewed else "ran" if step.applied else "will run, with no preview"


def _gist(step: StepReport, action: str) -> list[Part]:
    if step.has_drifted and action == "drift":
        return [("drifted", "bold red")]
    if not step.previewed and step.status != "ok":
        return [(step.status, _STATUS_STYLES.get(step.status, "dim"))]
    if action == "install":
        # Only in a dry run does it give a reason, which says what it would run.
        return [("would be installed", "") if step.reason else ("installed", "green")]
    gist = _tally(step.resources, action) or [(_without_resources(step), "" if step.has_changes else "dim")]
    if action == "drift" and step.status == "ok":
        gist = [("no drift", "green")]
    if step.has_drifted:
        gist.append((", and it has drifted", "yellow"))
    if step.new_stack_in:
        gist.append(", in a new stack")
    return [*gist, (f" ({step.status})", "bold red")] if step.status in ("failed", "refused") else gist


def _tally(changes: Iterable[ResourceChange], action: str) -> list[Part]:
    pieces: list[Part] = []
    for op, phrase in tally(changes, action):
        pieces += [", ", (phrase, _STYLES[op])]
    return pieces[1:]
