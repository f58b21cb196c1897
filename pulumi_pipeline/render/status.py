"""The table that `status` shows."""

from collections import defaultdict
from collections.abc import Iterator
from datetime import UTC, datetime

from pulumi_pipeline.inspect.status import Status, StepStatus
from pulumi_pipeline.model.durations import format_duration
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.render.lines import Line, Part, paragraph, table

_TITLES = ("STEP", "RESULT", "WHEN", "COMMIT", "FILES", "BEHIND", "HOLD")
_STYLES = {
    "deployed": "green",
    "failed": "bold red",
    "unfinished": "bold red",
    "unknown": "bold red",
    "running": "cyan",
    "never applied": "yellow",
}
_NOTHING = ("-", "dim")
_UNKNOWN = ("?", "yellow")


def status_lines(status: Status, width: int | None) -> Iterator[Line]:
    if not status.steps:
        yield "No steps."
        return
    rows: list[list[Part]] = [[(title, "dim") for title in _TITLES]]
    rows += [_row(step, holds_known=not status.holds_error) for step in status.steps]
    lines = table(rows)
    yield next(lines)
    for step, line in zip(status.steps, lines, strict=True):
        yield line
        for remark in _remarks(step):
            yield from paragraph(remark, width, "  ", "cyan")
    if any(step.dirty and step.commit for step in status.steps):
        yield from ("", [("* with uncommitted changes", "dim")])
    steps_by_error = defaultdict(list)
    for step in status.steps:
        if step.error:
            steps_by_error[step.error].append(step.id)
    if status.holds_error:
        steps_by_error[status.holds_error].append("origin's holds")
    for error, names in steps_by_error.items():
        yield ""
        yield from paragraph(f"Couldn't read {some(names)}", width, style="bold red")
        yield from paragraph(error, width, "  ")


def _row(step: StepStatus, holds_known: bool) -> list[Part]:
    is_live = step.result not in ("never applied", "destroyed", "not recorded")
    untold = _UNKNOWN if is_live else _NOTHING
    age = step.time and format_duration((datetime.now(UTC) - step.time).total_seconds())
    return [
        (step.id, "bold"),
        (step.result, _STYLES.get(step.result, "dim")),
        f"{age} ago" if age else untold,
        step.commit[:7] + "*" * step.dirty if step.commit else untold,
        {True: ("changed", "yellow"), False: ("same", ""), None: untold}[step.files_changed],
        untold if step.behind is None else ("yes", "yellow") if step.behind else "no",
        ("held", "bold magenta") if step.hold else _NOTHING if holds_known else _UNKNOWN,
    ]


def _remarks(step: StepStatus) -> Iterator[str]:
    if step.result == "unfinished":
        yield "an update is running, or was cut short: see `doctor`"
    if step.targeted:
        yield f"its last {step.kind} had --target"
    elif step.result == "failed" and step.kind == "destroy":
        yield "it was a destroy that failed"
    if step.behind:
        yield f"behind {some(step.behind)}"
    if step.hold:
        yield str(step.hold)
