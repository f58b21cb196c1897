"""The error for a cycle, with the line that would break it."""

from collections.abc import Collection
from itertools import pairwise

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.ids import literal_pattern
from pulumi_pipeline.model.wording import quoted
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE
from pulumi_pipeline.workspace.graph.order import Graph


def cycle_error(graph: Graph, selected: Collection[str]) -> PipelineError | None:
    path = graph.cycle(selected)
    if path is None:
        return None
    message = f"These steps need each other, in a cycle: {' -> '.join(path)}"
    found = [(one, other) for one, other in pairwise(path) if other not in graph.declared_producers(one)]
    if not found:
        return PipelineError(
            message, f"Remove one of these edges from `needs` in {CONFIG_FILE}, or from tasks.py."
        )
    consumer, producer = (quoted(literal_pattern(step)) for step in found[0])
    return PipelineError(
        message,
        f"If {found[0][0]} can run on the deployed outputs of {found[0][1]}, add to {CONFIG_FILE}:\n"
        f"  ignore_edges: {{{consumer}: [{producer}]}}",
    )


def check_no_cycle(graph: Graph, selected: Collection[str]) -> None:
    error = cycle_error(graph, selected)
    if error:
        raise error
