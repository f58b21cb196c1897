"""Lays a group of changes out in rows, for the terminal and for Markdown alike."""

import textwrap
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from itertools import groupby
from typing import NamedTuple

from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.property_paths import path_text
from pulumi_pipeline.model.report import Report
from pulumi_pipeline.model.wording import count, some
from pulumi_pipeline.render.lines import plain
from pulumi_pipeline.render.plan.differences import Difference
from pulumi_pipeline.render.plan.groups import KINDS, Group

MOST_NAMES = 8
_MOST_STEPS = 20
_LEAST_ROOM = 20
INDENT = "    "


class Row(NamedTuple):
    """One line of a group. A heading has depth 0. The `aside` follows the text, and is shown dim."""

    sign: str
    depth: int
    text: str
    aside: str = ""


def rows_of(group: Group, width: int | None, *, detail: bool, values: bool = True) -> list[Row]:
    """Lay a group out in rows that fit `width`, which counts from the heading's sign."""
    rows = list(_output(group, width, values) if KINDS[group.kind].about == "output" else ())
    if not rows:
        rows = [*_heading(group, width, detail), *_names(group, detail)]
        if values:
            rows += _differences(group, width)
        if values and group.varied:
            paths = some(dict.fromkeys(path_text(place.path) for place in group.varied))
            rows.append(Row(" ", 1, "", f"{paths}: different in each (--detail shows them)"))
    return [piece for row in rows for piece in _wrapped(row, width)]


def _distinct(group: Group) -> list[tuple[str, str]]:
    return list(dict.fromkeys((member.name, member.type) for member in group.members))


def _is_alike_in_each_step(group: Group) -> bool:
    return len(_distinct(group)) * len(group.steps) == len(group.members)


def _heading(group: Group, width: int | None, detail: bool) -> Iterator[Row]:
    about, _, sign, word, _ = KINDS[group.kind]
    named = _distinct(group)
    noun = "output" if about == "output" else "resource"
    number = len(named if _is_alike_in_each_step(group) else group.members)
    what = named[0][0] if len(named) == 1 else count(number, noun)
    types = Counter(member.type for member in group.members)
    kind = next(iter(types)) if len(types) == 1 else f"of {len(types)} types"
    heading = Row(sign, 0, f"{word:7} {what}", kind)
    yield from [heading] if _fits(heading, width) else [heading._replace(aside=""), Row(" ", 1, "", kind)]
    if group.remark:
        yield Row(" ", 1, group.remark)
    if detail and len(named) == 1 and (ids := [member.id for member in group.members if member.id]):
        yield Row(" ", 1, "", f"id {', '.join(ids)}")


def _output(group: Group, width: int | None, values: bool) -> Iterator[Row]:
    """Yield one row for an output with a single short value, and nothing for any other."""
    if values and len(group.differences) == 1 and not group.differences[0].lines:
        kind = KINDS[group.kind]
        row = _leaf(group.differences[0], 0, path_text(group.differences[0].place.path), group.remark)
        row = row._replace(sign=kind.sign, text=f"{kind.word:7} {row.text}")
        if _fits(row, width):
            yield row


def _names(group: Group, detail: bool) -> Iterator[Row]:
    """Name a group's members, if its heading only counts them."""
    if len(_distinct(group)) == 1:
        return
    names_by_step = defaultdict(list)
    several_types = len({member.type for member in group.members}) > 1
    for member in group.members:
        name = f"{member.name} (id {member.id})" if detail and member.id else member.name
        names_by_step[member.step, member.type if detail and several_types else ""].append(name)
    steps_by_names = grouped(((kind, tuple(names)), step) for (step, kind), names in names_by_step.items())
    is_whole = detail or group.is_grave
    listed = list(steps_by_names.items())
    for (kind, held), steps in listed if is_whole else listed[:MOST_NAMES]:
        where = f"in {some(steps, len(steps))}" if steps != group.steps else ""
        label = " ".join(filter(None, (kind, where)))
        text = f"{label}{': ' if label else ''}{some(held, len(held) if is_whole else MOST_NAMES)}"
        yield Row(" ", 1, text) if group.is_grave else Row(" ", 1, "", text)
    if not is_whole and len(listed) > MOST_NAMES:
        yield Row(" ", 1, "", "and others (--detail names them)")


def _differences(group: Group, width: int | None) -> Iterator[Row]:
    only = "only here" if group.odd else ""
    for (item, name, is_whole, _), each in groupby(group.differences, _item):
        found = [(one, only if one in group.odd else "") for one in each]
        whole = [_leaf(one, 1, path_text(one.place.path), odd, name) for one, odd in found]
        if not item or (all(_fits(row, width) for row in whole) and (len(whole) == 1 or width is None)):
            for (one, _), row in zip(found, whole, strict=True):
                yield from _with_values(one, row, path_text(one.place.path), width)
            continue
        # Under the item of a list that they are in, which also spares a long path.
        yield Row(found[0][0].sign if is_whole else "~", 1, item, f"({name})" if name else "")
        for one, odd in found:
            path = path_text(one.place.path[one.place.item_length :])
            yield from _with_values(one, _leaf(one, 2, path, odd), path, width)


def _item(difference: Difference) -> tuple[str, str, bool, str]:
    """Identify the list item that a difference is in. The sign tells a removed item from an added one."""
    place = difference.place
    if place.item_length == len(place.path):
        return "", "" if difference.old or difference.new else place.item_name, False, ""
    sign = difference.sign if place.item_is_whole else ""
    return path_text(place.path[: place.item_length]), place.item_name, place.item_is_whole, sign


def _leaf(difference: Difference, depth: int, path: str, *more: str) -> Row:
    value = " => ".join(filter(None, (difference.old, difference.new)))
    remarks = ", ".join(filter(None, (difference.remark, *more)))
    text = ": ".join(filter(None, (path, value))) + (":" if difference.lines else "")
    return Row(difference.sign, depth, text, f"({remarks})" if remarks else "")


def _with_values(difference: Difference, row: Row, path: str, width: int | None) -> Iterator[Row]:
    if difference.lines or _fits(row, width):
        yield row
        yield from (Row(sign, row.depth + 1, text) for sign, text in difference.lines)
        return
    # One above the other, which also shows where they differ.
    yield row._replace(text=f"{path}:")
    if difference.old:
        yield Row("-", row.depth + 1, difference.old)
    if difference.new:
        yield Row("+" if difference.old else difference.sign, row.depth + 1, difference.new)


def _room(row: Row, width: int) -> int:
    return max(_LEAST_ROOM, width - len(INDENT) * row.depth - 2)


def _fits(row: Row, width: int | None) -> bool:
    return width is None or len("  ".join(filter(None, (row.text, row.aside)))) <= _room(row, width)


def _wrapped(row: Row, width: int | None) -> Sequence[Row]:
    text, aside = plain(row.text).expandtabs(4), plain(row.aside).expandtabs(4)
    row = row._replace(text=text, aside=aside)
    if width is None or _fits(row, width):
        return [row]
    room = _room(row, width)
    return [
        *(row._replace(text=piece, aside="") for piece in _pieces(text, room)),
        *(Row(" ", max(row.depth, 1), "", piece) for piece in _pieces(aside, room - (0 if row.depth else 4))),
    ]


def _pieces(text: str, room: int) -> list[str]:
    # textwrap takes time by the square of a word's length.
    chunks = (text[at : at + 50 * room] for at in range(0, len(text), 50 * room))
    return [
        piece
        for chunk in chunks
        for piece in textwrap.wrap(chunk, room, subsequent_indent="  ", break_on_hyphens=False)
    ]


def where(group: Group, report: Report) -> str:
    """Give the heading that names a group's steps. It is empty in a report of one step."""
    steps = group.steps
    named = some(steps, len(steps) if group.is_grave else _MOST_STEPS)
    place = f"In {named}"
    if len(steps) > 1:
        each = "each of " if _is_alike_in_each_step(group) else ""
        place = f"In {each}{count(len(steps), 'step')}: {named}"
    if report.action == "drift" and KINDS[group.kind].about != "drift":
        return f"{place}, code not yet applied"
    return place if len(report.steps) > 1 else ""
