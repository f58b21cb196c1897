"""Stacks' outputs as text."""

from collections.abc import Iterator, Mapping
from typing import Any

from pulumi_pipeline.model.report import OutputChanges, Report
from pulumi_pipeline.model.wording import quoted
from pulumi_pipeline.render.lines import Line, Part

# A longer name doesn't push the other values to the right.
_WIDEST_NAME = 30
# In a deploy's summary. `outputs` cuts nothing.
_LONGEST_VALUE = 200


def bare(value: Any) -> str:
    """Text as it is, and anything else as JSON."""
    return value if isinstance(value, str) else quoted(value)


def output_rows(outputs: Mapping[str, Any]) -> Iterator[list[Part]]:
    """Each name beside its value. A value isn't wrapped, so that it can be copied."""
    width = max((len(name) for name in outputs if len(name) <= _WIDEST_NAME), default=0)
    for name, value in outputs.items():
        for number, line in enumerate(bare(value).split("\n")):
            yield ["  ", (("" if number else name).ljust(width), "cyan"), "  ", line]


def changed_outputs(report: Report) -> Iterator[Line]:
    """What a deploy ends with."""
    steps = [step for step in report.steps if step.applied and step.outputs.names]
    if not (report.deploys and steps):
        return
    yield ""
    yield [("Changed outputs", "bold")]
    for step in steps:
        yield ["  ", (step.id, "bold")]
        for name in step.outputs.names:
            yield ["    ", *_change(step.outputs, name)]


def _change(changes: OutputChanges, name: str) -> list[Part]:
    if name in changes.removed:
        return [(f"- {name}", "red")]
    sign, style = ("+", "green") if name in changes.added else ("~", "yellow")
    text = bare(changes.values.get(name))
    is_short = len(text) <= _LONGEST_VALUE and "\n" not in text
    return [(f"{sign} {name}", style), ": ", text if is_short else (f"({len(text):,} characters)", "dim")]
