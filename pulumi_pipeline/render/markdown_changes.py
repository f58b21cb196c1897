"""The parts of the Markdown report that name resources."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from pulumi_pipeline.model.report import Report, ResourceChange, StepReport
from pulumi_pipeline.render.markdown_text import clip, code, fenced, folded, one_line, prose, table
from pulumi_pipeline.render.phrases import (
    GRAVE,
    counted,
    gravest_first,
    old_and_new,
    particulars,
    shown_value,
    tally,
)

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
    summary = counted(step.resources) or ("outputs" if step.outputs.names else "drift")
    return folded(summary, fenced("\n".join(map(one_line, lines)), "diff"), step.id) if lines else ""


def _drift(step: StepReport) -> Iterator[str]:
    for change in step.drift.deleted if step.drift else ():
        yield f"- deleted outside Pulumi: {change.name}  ({change.type})"
    for change in step.drift.changed if step.drift else ():
        yield f"! changed outside Pulumi: {change.name}  ({change.type})  {', '.join(change.properties)}"


def _properties(change: ResourceChange) -> Iterator[str]:
    for name, old, new in old_and_new(change):
        was = f"{clip(old, _LONGEST_VALUE)} => " if old else ""
        yield f"      {name}: {was}{clip(new, _LONGEST_VALUE)}"


def _outputs(step: StepReport, values: bool) -> Iterator[str]:
    outputs = step.outputs
    for sign, names in (("-", outputs.removed), ("!", outputs.changed), ("+", outputs.added)):
        for name in names:
            has_value = values and name in outputs.values
            value = f" = {clip(shown_value(outputs.values[name]), _LONGEST_VALUE)}" if has_value else ""
            yield f"{sign} output {name}{value}{' (possible)' * (name in outputs.possible)}"
