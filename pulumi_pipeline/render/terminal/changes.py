"""Renders a plan's changes for a terminal."""

from collections.abc import Iterator

from pulumi_pipeline.model.report import Report
from pulumi_pipeline.model.wording import count
from pulumi_pipeline.render.lines import Line, Part, paragraph
from pulumi_pipeline.render.plan.groups import WHOLE, Group, groups_of
from pulumi_pipeline.render.plan.rows import INDENT, Row, rows_of, where

_SIGN_STYLES = {"+": "green", "=": "green", "-": "red", "~": "yellow", ">": "cyan", "<": "cyan"}
# Without --detail, what is new is shown with its values up to this many rows, and then by name.
_MOST_NEW_ROWS = 60
_MOST_NEW_NAMED = 20


def change_lines(report: Report, width: int | None, *, detail: bool, show_providers: bool) -> Iterator[Line]:
    """Yield the lines of all changes. Without `detail`, a long list of new resources is cut short."""
    room = width and width - 2
    rows_left, bare, left_out = _MOST_NEW_ROWS, 0, 0
    heading = ""
    for group in groups_of(report, detail=detail, show_providers=show_providers):
        may_be_cut = group.kind in WHOLE and not detail
        has_values = not may_be_cut or rows_left > 0
        bare += not has_values
        if not has_values and bare > _MOST_NEW_NAMED:
            left_out += len(group.members)
            continue
        rows = rows_of(group, room, detail=detail, values=has_values)
        rows_left -= len(rows) if may_be_cut else 0
        if heading != (heading := where(group, report)) and heading:
            yield ""
            yield from paragraph(heading, width, style="bold")
        yield from (row_line(row, group) for row in rows)
    if bare:
        more = "Some values of what is new are left out"
        if left_out:
            more = f"{left_out:,} more are new, and are left out"
        yield from paragraph(f"{more} (--detail shows them)", width, "  ", "dim")
    bumps = sum(change.version_only for step in report.steps for change in step.resources)
    if bumps and not show_providers:
        hidden = f"{count(bumps, 'update')} of a provider's version only (--show-providers shows them)"
        yield from paragraph(hidden, width, "  ", "dim")


def row_line(row: Row, group: Group) -> list[Part]:
    style = _SIGN_STYLES.get(row.sign, "")
    if row.depth == 0:
        style = "bold red" if group.destroys else f"bold {style}".strip()
    line: list[Part] = ["  ", INDENT * row.depth, (f"{row.sign} {row.text}", style)]
    return [*line, "  " if row.text else "", (row.aside, "dim")] if row.aside else line
