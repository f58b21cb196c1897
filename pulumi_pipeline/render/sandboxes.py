"""The table of sandboxes that `status` ends with."""

from collections.abc import Iterator, Sequence
from datetime import UTC, datetime

from pulumi_pipeline.inspect.sandboxes import SandboxStatus
from pulumi_pipeline.model.durations import format_duration
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.render.lines import Line, Part, paragraph, table


def sandbox_lines(sandboxes: Sequence[SandboxStatus], width: int | None) -> Iterator[Line]:
    if not sandboxes:
        return
    titles: list[Part] = [(title, "dim") for title in ("SANDBOX", "MADE", "EXPIRES", "BY")]
    lines = table([titles, *map(_row, sandboxes)])
    yield from ("", next(lines))
    for sandbox, line in zip(sandboxes, lines, strict=True):
        yield line
        yield from paragraph(some(sandbox.steps, 20), width, "  ", "cyan")


def _row(sandbox: SandboxStatus) -> list[Part]:
    now = datetime.now(UTC)
    made = f"{format_duration((now - sandbox.created).total_seconds())} ago" if sandbox.created else "?"
    left = f"in {format_duration((sandbox.until - now).total_seconds())}" if sandbox.until else "never"
    return [
        (sandbox.name, "bold"),
        made,
        ("expired", "yellow") if sandbox.expired else left,
        sandbox.who or "?",
    ]
