"""What `status` shows: a sentence for each step, under it whatever needs attention, and the sandboxes."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from pulumi_pipeline.deployed.deployed import IS_REMOVED
from pulumi_pipeline.model.durations import format_duration
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.render.lines import Line, Part, paragraph, table
from pulumi_pipeline.views.status import SandboxStatus, Status, StepStatus

_STYLES = {
    "deployed": "green",
    "failed": "bold red",
    "unfinished": "bold red",
    "unknown": "bold red",
    "running": "cyan",
    "never applied": "yellow",
}
# A longer id doesn't widen the column for all the others.
_WIDEST_COLUMN = 32


def status_lines(status: Status, width: int | None) -> list[Line]:
    return [*_steps(status, width), *_sandboxes(status.sandboxes, width)]


def _steps(status: Status, width: int | None) -> Iterator[Line]:
    if not status.steps:
        yield "No steps."
        return
    column = max((len(step.id) for step in status.steps if len(step.id) <= _WIDEST_COLUMN), default=0)
    for step in status.steps:
        name, when, origin = f"{step.id:{column}}  ", _when_and_who(step), _origin(step)
        line = [(name, "bold"), (step.result, _STYLES.get(step.result, "dim")), (when, "")]
        if origin and (width is None or len(f"{name}{step.result}{when}, {origin}") <= width):
            line, origin = [*line, (f", {origin}", "")], ""
        yield line
        if origin:
            yield from paragraph(origin, width, "  ")
        for remark, style in _remarks(step):
            yield from paragraph(remark, width, "  ", style)
    steps_by_error = grouped((step.error, step.id) for step in status.steps if step.error)
    if status.holds_error:
        steps_by_error[status.holds_error].append("origin's holds")
    for error, names in steps_by_error.items():
        yield ""
        yield from paragraph(f"Couldn't read {some(names)}", width, style="bold red")
        yield from paragraph(error, width, "  ")


def _ago(time: datetime) -> str:
    return f"{format_duration((datetime.now(UTC) - time).total_seconds())} ago"


def _when_and_who(step: StepStatus) -> str:
    when = f" {_ago(step.time)}" if step.time else ""
    return f"{when} by {step.deployer}" if step.deployer else when


def _origin(step: StepStatus) -> str:
    """A commit's author needn't be who deployed it, so is named only where that isn't known."""
    origin = " at ".join(filter(None, (step.branch, step.commit and step.commit[:7])))
    author = f" ({step.author}'s commit)" if step.author and not step.deployer else ""
    return f"from {origin}{author}" if origin else ""


def _remarks(step: StepStatus) -> Iterator[tuple[str, str]]:
    if step.unproven and step.result not in ("failed", "running"):
        yield f"pending: it {step.unproven}", "yellow" if step.bakes_until else "bold red"
    if step.to_delete:
        advice = "Run `deploy --pending` to finish it" + (" then" if step.bakes_until else "")
        if step.deletes_wait_for:
            others = some(step.deletes_wait_for)
            advice = f"The deletes wait for {others} to be deployed. Then run `deploy --pending`"
        yield f"pending: a cutover has still to delete {step.to_delete}. {advice}", "yellow"
    elif step.result == "unfinished" and step.pending[:1] != (f"it {step.unproven}",):
        reason = step.pending[0] if step.pending else "an update is running, or was cut short"
        yield f"pending: {reason}", "bold red"
    if step.result == "failed" and step.kind == "destroy":
        yield "it was a destroy that failed", "cyan"
    if step.targeted:
        yield f"its last {step.kind} had --target", "cyan"
    if step.dirty and step.commit:
        yield "the work tree had uncommitted changes", "cyan"
    if IS_REMOVED in step.pending:
        yield f"pending: {IS_REMOVED}", "yellow"
    elif step.files_changed and step.result == "deployed" and not step.targeted:
        yield "pending: its files have changed since", "yellow"
    elif step.files_changed:
        yield "pending: its files haven't been applied whole", "yellow"
    elif step.files_changed is None and step.result in ("deployed", "failed", "running", "unfinished"):
        yield "whether its files have changed since isn't known", "yellow"
    if step.behind:
        yield f"pending: it is behind {some(step.behind)}, whose outputs have changed", "yellow"
    if step.refreshed:
        yield f"pending: a refresh found changes {_ago(step.refreshed)}, and no deploy has followed", "yellow"
    for wait in step.waits_for:
        yield f"waits for {wait}", "cyan"
    if step.hold:
        yield str(step.hold), "magenta"


def _sandboxes(sandboxes: Sequence[SandboxStatus], width: int | None) -> Iterator[Line]:
    if not sandboxes:
        return
    titles: list[Part] = [(title, "dim") for title in ("SANDBOX", "MADE", "EXPIRES", "BY")]
    lines = table([titles, *map(_sandbox_row, sandboxes)])
    yield from ("", next(lines))
    for sandbox, line in zip(sandboxes, lines, strict=True):
        yield line
        yield from paragraph(some(sandbox.steps, 20), width, "  ", "cyan")


def _sandbox_row(sandbox: SandboxStatus) -> list[Part]:
    made, until = _ago(sandbox.created) if sandbox.created else "?", sandbox.until
    left = f"in {format_duration((until - datetime.now(UTC)).total_seconds())}" if until else "never"
    expires: Part = ("expired", "yellow") if sandbox.expired else left
    return [(sandbox.name, "bold"), made, expires, sandbox.who or "?"]
