"""Writes the parts of the Markdown report that name resources."""

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple

from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.report import Report, ResourceChange, StepReport
from pulumi_pipeline.model.wording import count
from pulumi_pipeline.render.markdown.text import clip, code, fenced, folded, one_line, prose, table
from pulumi_pipeline.render.phrases import GRAVE, gravest_first, tally
from pulumi_pipeline.render.plan.groups import LEAVING, Group, groups_of
from pulumi_pipeline.render.plan.rows import INDENT, MOST_NAMES, Row, rows_of, where

# A comment's code block scrolls sideways past this.
_WIDTH = 96
# The first changes are in sight, and the rest are folded.
_MOST_ROWS_UNFOLDED = 80
# GitHub and GitLab colour a diff's line by these.
_SIGNS = {"~": "!", "=": "+", ">": "!", "<": "!", "!": "-"}
# Of steps whose deletes and replaces can only be counted, this many get a line each.
_MOST_COUNTED = 50


class Block(NamedTuple):
    group: Group
    heading: str
    lines: list[str]


def blocks_of(report: Report, groups: Iterable[Group], *, detail: bool) -> list[Block]:
    return [
        Block(group, where(group, report), list(map(_line, rows_of(group, _WIDTH, detail=detail))))
        for group in groups
    ]


def _line(row: Row) -> str:
    text = "  ".join(filter(None, (row.text, row.aside)))
    return f"{_SIGNS.get(row.sign, row.sign)} {INDENT * row.depth}{text}"


def changes(blocks: Sequence[Block], most_blocks: int, most_rows: int) -> Iterator[str]:
    """Write the "Changes" section: the first `most_blocks` blocks, each with at most `most_rows` rows."""
    shown, rows = blocks[:most_blocks], 0
    unfolded = []
    for block in shown:
        # What has sorted first is in sight, however long.
        if rows > _MOST_ROWS_UNFOLDED and not block.group.odd:
            break
        unfolded.append(block)
        rows += len(block.lines)
    rest = shown[len(unfolded) :]
    if blocks:
        yield "#### Changes"
    if unfolded:
        yield _fence(unfolded, most_rows)
    if rest:
        yield folded(f"{_size(rest)} more", _fence(rest, most_rows))
    if len(shown) < len(blocks):
        yield f"**{_size(blocks[len(shown) :])} more are left out** to fit: the commonest go first."


def _size(blocks: Sequence[Block]) -> str:
    return count(sum(len(block.group.members) for block in blocks), "change")


def _fence(blocks: Iterable[Block], most_rows: int) -> str:
    lines: list[str] = []
    heading = ""
    for block in blocks:
        if block.heading != heading:
            heading = block.heading
            lines += ["", f"@@ {one_line(clip(heading, 2000))} @@"] if heading else []
        lines += block.lines[:most_rows]
        if len(block.lines) > most_rows:
            lines.append(f"! {INDENT}AND {len(block.lines) - most_rows:,} MORE LINES, left out to fit")
    return fenced("\n".join(lines).lstrip("\n"), "diff")


def in_full(report: Report, brief: Sequence[Block]) -> str:
    """Write, folded, what "Changes" leaves out: the values of what leaves, and all of each large group."""
    complete = (block.group for block in brief if _says_all(block.group))
    said = {(group.kind, member) for group in complete for member in group.members}
    groups = [
        group
        for group in groups_of(report, detail=True)
        if any((group.kind, member) not in said for member in group.members)
    ]
    blocks = blocks_of(report, groups, detail=True)
    return folded("Every name and value", _fence(blocks, 1 << 30)) if blocks else ""


def _says_all(group: Group) -> bool:
    names_all = group.is_grave or len(group.members) <= MOST_NAMES
    return names_all and group.kind not in LEAVING and not group.varied


def grave(report: Report) -> list[tuple[StepReport, ResourceChange]]:
    """List each step's deletes and replaces. A refresh has none, since it only changes the state."""
    steps = report.steps if report.action != "refresh" else ()
    every = ((step, change) for step in steps for change in gravest_first(step.resources))
    return [pair for pair in every if pair[1].op in GRAVE]


def bold_tally(changes: Iterable[ResourceChange], action: str) -> str:
    return ", ".join(f"**{phrase}**" if op in GRAVE else phrase for op, phrase in tally(changes, action))


def grave_table(report: Report, groups: Iterable[Group]) -> str:
    labels = {step.id: code(step.id) + (" (protected)" if step.protected else "") for step in report.steps}
    rows = []
    for group in (each for each in groups if each.kind in GRAVE):
        names_by_step = grouped((member.step, code(member.name)) for member in group.members)
        steps_by_names = grouped((", ".join(names), labels[step]) for step, names in names_by_step.items())
        rows += [
            [f"**{group.kind}**", ", ".join(steps), named, code(group.members[0].type), prose(group.remark)]
            for named, steps in steps_by_names.items()
        ]
    return table(["Change", "Step", "Resource", "Type", "Why"], rows)


def grave_names(every: Iterable[tuple[StepReport, ResourceChange]], most: int) -> str:
    """List deletes and replaces as briefly as can be, a name to a line. Past `most` names, count them."""
    groups = grouped(((step.id, change.op), change.name) for step, change in every)
    lines, unnamed = [], []
    for (step_id, op), names in groups.items():
        named, most = names[:most], max(0, most - len(names))
        if named:
            lines += [f"{op} in {one_line(step_id)}:", *(f" {one_line(name)}" for name in named)]
        if len(named) < len(names):
            unnamed.append(f"{op} in {one_line(clip(step_id, 100))}: {len(names) - len(named):,} NOT NAMED")
    if len(unnamed) > _MOST_COUNTED:
        unnamed[_MOST_COUNTED:] = [f"and {len(unnamed) - _MOST_COUNTED:,} more such lines"]
    return fenced("\n".join(unnamed + lines)) if groups else ""
