"""A report as a person reads it at a terminal: the plan before an apply, and the summary after."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence

from pulumi_pipeline.model.durations import format_duration
from pulumi_pipeline.model.report import Drift, OutputChanges, Report, ResourceChange, StepReport
from pulumi_pipeline.model.wording import count, some
from pulumi_pipeline.render.lines import Line, Part, paragraph, plain, table
from pulumi_pipeline.render.phrases import (
    GRAVE,
    all_notes,
    because,
    counted,
    findings,
    gravest_first,
    has_drifted,
    old_and_new,
    outcome,
    particulars,
    shown_value,
    tally,
)

_SIGNS = {"create": "+", "import": "=", "update": "~", "replace": "!", "delete": "-"}
_STYLES = {
    "create": "green",
    "import": "green",
    "update": "yellow",
    "replace": "bold red",
    "delete": "bold red",
}
_STATUS_STYLES = {"ok": "green", "failed": "bold red", "refused": "bold red", "deferred": "yellow"}
_VERDICTS = {
    "refused": ("Refused by {}", "bold red"),
    "waived": ("WAIVED: {}", "bold magenta"),
    "warned": ("Warning from {}", "yellow"),
}
# Past these, the rest are counted. A delete and a replace are always shown.
_MOST_HARMLESS_CHANGES = 20
_MOST_QUIET_STEPS = 12
_MOST_UNSTARTED_STEPS = 3
_WIDEST_NAME_COLUMN = 24
_UNDER_NAME = " " * 12


class ReportView:
    """It remembers the gates' reasons that it has shown, so that a summary doesn't repeat its plan."""

    def __init__(self, width: int | None, *, detail: bool = False, show_providers: bool = False) -> None:
        self._width = width
        self._detail = detail
        self._show_providers = show_providers
        self._warned: set[str] = set()
        self._has_planned = False

    def plan(self, report: Report) -> Iterator[Line]:
        self._has_planned = True
        yield from self._steps(report)
        yield from self._remarks(report)
        yield ""

    def ending(self, report: Report) -> Iterator[Line]:
        """All that hasn't been shown yet, down to the closing sentence."""
        yield from self._summary(report) if self._has_planned else self._steps(report)
        for step in report.steps:
            yield from self._failure(step)
        yield from self._remarks(report)
        yield ""
        yield from paragraph(outcome(report), self._width, style="bold green" if report.ok else "bold red")

    def _steps(self, report: Report) -> Iterator[Line]:
        quiet = [step.id for step in report.steps if _is_quiet(step) and not self._detail]
        folded = set(quiet) if len(quiet) > _MOST_QUIET_STEPS else set()
        if report.steps:
            yield ""
        for step in report.steps:
            if step.id not in folded:
                yield from self._step(step, report.action)
        if folded:
            yield from paragraph(
                f"{count(len(quiet), 'step')} with no changes: {some(quiet)}", self._width, style="dim"
            )
        if sum(bool(tally(step.resources)) for step in report.steps) > 1:
            yield ""
            yield [
                ("In all: ", "bold"),
                *_tally(change for step in report.steps for change in step.resources),
            ]

    def _step(self, step: StepReport, action: str) -> Iterator[Line]:
        heading: list[Part] = [(step.id, "bold"), ": ", *_gist(step, action)]
        cause = because(step)
        if cause and self._fits([*heading, f", {cause}"]):
            heading, cause = [*heading, f", {cause}"], ""
        yield heading
        yield from self._prose(cause, step.reason if step.status == "deferred" or not step.previewed else "")
        if step.drift:
            yield from _drift(step.drift)
            if step.has_changes:
                yield "  code not yet applied:"
        yield from self._changes(step.resources)
        if action != "destroy":
            yield from self._outputs(step.outputs)

    def _fits(self, line: Line) -> bool:
        return self._width is None or len(plain(line)) <= self._width

    def _prose(self, *texts: str | None) -> Iterator[Line]:
        for text in filter(None, texts):
            yield from paragraph(text, self._width, "  ")

    def _changes(self, changes: Iterable[ResourceChange]) -> Iterator[Line]:
        harmless = bumps = left_out = 0
        listed = gravest_first(changes)
        column = min(_WIDEST_NAME_COLUMN, max((len(change.name) for change in listed), default=0))
        for change in listed:
            if change.version_only and not self._show_providers:
                bumps += 1
                continue
            harmless += change.op not in GRAVE
            if harmless > _MOST_HARMLESS_CHANGES and not self._detail:
                left_out += 1
                continue
            yield from self._change(change, column)
            if self._detail:
                yield from self._values(change)
        if left_out:
            yield [(f"  and {left_out:,} more, none a delete or replace (--detail shows them)", "dim")]
        if bumps:
            hidden = f"{count(bumps, 'update')} of a provider's version only"
            yield [(f"  {hidden} (--show-providers shows them)", "dim")]

    def _change(self, change: ResourceChange, column: int = 0) -> Iterator[Sequence[Part]]:
        grave = change.op in GRAVE
        # In capitals, so that it stands out without colour too.
        word = change.op.upper() if grave else change.op
        style = _STYLES[change.op]
        line: list[Part] = ["  ", (f"{_SIGNS[change.op]} {word:7}", style), " ", (change.name, style * grave)]
        line += [" " * max(0, column - len(change.name)), "  ", (change.type, "dim")]
        said = particulars(change)
        if said and self._fits([*line, f"  {said}"]):
            line, said = [*line, f"  {said}"], ""
        yield line
        if said:
            yield from paragraph(said, self._width, _UNDER_NAME)

    def _values(self, change: ResourceChange) -> Iterator[Line]:
        for name, old, new in old_and_new(change):
            start = f"{_UNDER_NAME}{name}: "
            whole = f"{start}{old} => {new}" if old else start + new
            if not old or self._fits(whole):
                yield whole
            else:
                # One above the other, which also shows where they differ.
                yield from (start + old, f"{'=> ':>{len(start)}}{new}")

    def _outputs(self, outputs: OutputChanges) -> Iterator[Line]:
        certain = [name for name in outputs.changed if name not in outputs.possible]
        groups = (
            ("delete", outputs.removed, ""),
            ("update", certain, ""),
            ("update", outputs.possible, " (possible)"),
        )
        for op, names, remark in (*groups, ("create", outputs.added, "")):
            label = (f"{_SIGNS[op]} {'output':7}", _STYLES[op])
            if self._detail:
                for name in names:
                    value = f" = {shown_value(outputs.values[name])}" if name in outputs.values else ""
                    yield ["  ", label, f" {name}{value}{remark}"]
            elif names:
                yield ["  ", label, f" {some(names, len(names) if op == 'delete' else 8)}{remark}"]

    def _summary(self, report: Report) -> Iterator[Line]:
        if report.interrupted and not any(step.applied for step in report.steps):
            return
        yield ""
        yield [("Summary", "bold")]
        folded = _unstarted(report)
        left_out = {step for steps in folded.values() for step in steps}
        shown = [step for step in report.steps if step.id not in left_out]
        for step, row in zip(shown, table([status_row(step) for step in shown], "  "), strict=True):
            yield row
            grave = [change for change in step.resources if step.applied and change.destructive]
            for change in gravest_first(grave) if report.action != "destroy" else ():
                yield from (["  ", *line] for line in self._change(change))
            if step.unplanned:
                done = some((f"{change.op} {change.name}" for change in gravest_first(step.unplanned)), 20)
                yield from paragraph(f"Beyond its plan: {done}", self._width, "    ", "bold red")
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


def status_row(step: StepReport) -> list[Part]:
    """How a step's turn ended, in four cells."""
    done = counted(step.resources) or _without_resources(step)
    grave = any(change.op in GRAVE for change in step.resources)
    return [
        (step.status, _STATUS_STYLES.get(step.status, "dim")),
        (step.id, "bold"),
        (format_duration(step.seconds) if step.applied else "", "dim"),
        (
            done if step.applied and (step.status in ("ok", "refused") or tally(step.resources)) else "",
            "bold red" * grave,
        ),
    ]


def _drift(drift: Drift) -> Iterator[Line]:
    for title, changes in (("changed", drift.changed), ("deleted", drift.deleted)):
        for change in changes:
            names = f": {some(change.properties, 20)}" if change.properties else ""
            label = (f"{title} outside Pulumi", "bold red")
            yield ["  ", label, f"  {change.name}{names}  ", (change.type, "dim")]


def _unstarted(report: Report) -> dict[tuple[str, str], list[str]]:
    """By status and reason, the steps that never began, where a row for each would bury those that did."""
    alike = defaultdict(list)
    for step in report.steps:
        if step.status in ("skipped", "cancelled") and step.reason and not step.applied:
            alike[str(step.status), step.reason].append(step.id)
    return {key: steps for key, steps in alike.items() if len(steps) > _MOST_UNSTARTED_STEPS}


def _is_quiet(step: StepReport) -> bool:
    return (
        step.status == "ok"
        and step.previewed
        and not (step.has_changes or has_drifted(step) or step.new_stack_in)
    )


def _without_resources(step: StepReport) -> str:
    if step.has_changes:
        return "outputs only" if step.outputs.names else "no resources"
    return "no changes" if step.previewed else "ran" if step.applied else "runs at its turn, with no preview"


def _gist(step: StepReport, action: str) -> list[Part]:
    if has_drifted(step):
        return [("drifted", "bold red")]
    if not step.previewed and step.status != "ok":
        return [(step.status, _STATUS_STYLES.get(step.status, "dim"))]
    gist = _tally(step.resources) or [(_without_resources(step), "" if step.has_changes else "dim")]
    if action == "drift" and step.status == "ok":
        gist = [("no drift", "green")]
    if step.new_stack_in:
        gist.append(", in a new stack")
    return [*gist, (f" ({step.status})", "bold red")] if step.status in ("failed", "refused") else gist


def _tally(changes: Iterable[ResourceChange]) -> list[Part]:
    pieces: list[Part] = [piece for op, phrase in tally(changes) for piece in (", ", (phrase, _STYLES[op]))]
    return pieces[1:]
