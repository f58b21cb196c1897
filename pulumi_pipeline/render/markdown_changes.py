"""The parts of the Markdown report that name resources."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from pulumi_pipeline.model.redaction import SECRET, redact
from pulumi_pipeline.model.report import Report, ResourceChange, StepReport
from pulumi_pipeline.model.values import SHOWN_UNKNOWN
from pulumi_pipeline.render.markdown_text import clip, code, fenced, folded, one_line, prose, table
from pulumi_pipeline.render.phrases import gravest_first, particulars, tally

GRAVE = ("delete", "replace")
_SIGNS = {"create": "+", "import": "+", "update": "!", "replace": "-", "delete": "-"}
_LONGEST_VALUE = 300
# Of steps whose deletes and replaces can only be counted, this many get a line each.
_MOST_COUNTED = 50


def grave(report: Report) -> list[tuple[StepReport, ResourceChange]]:
    every = ((step, change) for step in report.steps for change in gravest_first(step.resources))
    return sorted((pair for pair in every if pair[1].op in GRAVE), key=lambda pair: GRAVE.index(pair[1].op))


def bold_tally(changes: Iterable[ResourceChange]) -> str:
    return ", ".join(f"**{phrase}**" if op in GRAVE else phrase for op, phrase in tally(changes))


def grave_table(report: Report) -> str:
    rows = [
        [f"**{change.op}**", code(step.id), code(change.name), code(change.type), prose(particulars(change))]
        for step, change in grave(report)
    ]
    return table(["Change", "Step", "Resource", "Type", "Why"], rows)


def grave_names(report: Report, most: int) -> str:
    """The shortest form: a name to a line, under its step. Past `most` names, they are counted."""
    groups = defaultdict(list)
    for step, change in grave(report):
        groups[step.id, change.op].append(change.name)
    lines, counted = [], []
    for (step_id, op), names in groups.items():
        named, most = names[:most], max(0, most - len(names))
        if named:
            lines += [f"{op} in {one_line(step_id)}:", *(f" {one_line(name)}" for name in named)]
        if len(named) < len(names):
            counted.append(f"{op} in {one_line(clip(step_id, 100))}: {len(names) - len(named):,} NOT NAMED")
    if len(counted) > _MOST_COUNTED:
        counted[_MOST_COUNTED:] = [f"and {len(counted) - _MOST_COUNTED:,} more such lines"]
    return fenced("\n".join(counted + lines)) if groups else ""


def details(step: StepReport, most_harmless: int, *, values: bool) -> str:
    """One step's changes, folded."""
    lines = list(_drift(step))
    changes = gravest_first(step.resources)
    shown = most_harmless + sum(change.op in GRAVE for change in changes)
    for change in changes[:shown]:
        remark = "a provider's version only" if change.version_only else particulars(change)
        remark = "; ".join(filter(None, (remark, "beyond its plan" * (change in step.unplanned))))
        lines.append(f"{_SIGNS[change.op]} {change.op} {change.name}  ({change.type})  {remark}".rstrip())
        lines += _properties(change) if values else ()
    if len(changes) > shown:
        lines.append(f"  and {len(changes) - shown:,} more, none a delete or replace")
    lines += _outputs(step, values)
    summary = ", ".join(phrase for _, phrase in tally(step.resources)) or (
        "outputs" if step.outputs.names else "drift"
    )
    return folded(summary, fenced("\n".join(map(one_line, lines)), "diff"), step.id) if lines else ""


def clip_middle(text: str, most: int) -> str:
    """An error says what it is at its start, or, as a traceback does, at its end."""
    text = redact(text)
    return text if len(text) <= most else f"{text[: most // 2]}\n…\n{text[-most // 2 :]}"


def _drift(step: StepReport) -> Iterator[str]:
    for change in step.drift.deleted if step.drift else ():
        yield f"- deleted outside Pulumi: {change.name}  ({change.type})"
    for change in step.drift.changed if step.drift else ():
        yield f"! changed outside Pulumi: {change.name}  ({change.type})  {', '.join(change.properties)}"


def _properties(change: ResourceChange) -> Iterator[str]:
    for name in change.properties:
        old = f"{_value(change.before[name])} => " if name in change.before else ""
        if name in change.values or old:
            yield f"      {name}: {old}{_value(change.values[name]) if name in change.values else '(unset)'}"


def _outputs(step: StepReport, values: bool) -> Iterator[str]:
    outputs = step.outputs
    for sign, names in (("-", outputs.removed), ("!", outputs.changed), ("+", outputs.added)):
        for name in names:
            value = f" = {_value(outputs.values[name])}" if values and name in outputs.values else ""
            yield f"{sign} output {name}{value}{' (possible)' * (name in outputs.possible)}"


def _value(value: Any) -> str:
    text = str(value) if value in (SECRET, SHOWN_UNKNOWN) else json.dumps(value, ensure_ascii=False)
    return clip(text, _LONGEST_VALUE)
