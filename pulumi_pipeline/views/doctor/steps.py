"""Checks for two steps that are one stack, and for steps that need each other."""

from collections.abc import Iterator
from itertools import pairwise

from pulumi_pipeline.model.edges import Edge
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.views.doctor.findings import Check, Finding, conclude, unread
from pulumi_pipeline.views.doctor.survey import Survey
from pulumi_pipeline.workspace.graph.cycles import cycle_error
from pulumi_pipeline.workspace.graph.order import Graph

_MOST_CYCLES = 100


def check_twins(survey: Survey) -> Check:
    groups = {
        tuple(sorted([stack.id, *twins]))
        for stack in survey.stacks
        if (twins := survey.pipeline.references.twins(stack))
    }
    findings = (
        Finding(
            "problem",
            steps,
            f"{some(steps)} are one stack to Pulumi, so each would delete the other's resources.",
            "Give one of the projects another name, or another backend.",
        )
        for steps in sorted(groups)
    )
    return conclude("duplicate-stacks", findings)


def check_cycles(survey: Survey) -> Check:
    pipeline = survey.pipeline
    in_source, loose_ends = pipeline.source_edges(stack.id for stack in survey.compared)
    edges = [*pipeline.declared, *in_source]
    for step, state in survey.states.items():
        edges += pipeline.found_edges(pipeline.stacks[step], state.references, "state")
    findings = [each for each in _cycles(edges, survey.steps) if survey.steps.intersection(each.steps)]
    unresolved = {end.consumer for end in loose_ends if end.kind == "unresolved"} & survey.steps
    unknown = sorted(step for step in unresolved & survey.states.keys() if not survey.states[step].references)
    detail = f"Only a diff can show what these read: {some(unknown)}." if unknown else ""
    return conclude("cycles", [*findings, *unread(survey.unread(survey.compared))], detail)


def _cycles(edges: list[Edge], selected: set[str]) -> Iterator[Finding]:
    """Yield each cycle, and drop the edge that its fix would drop, so that the next one can be found."""
    steps = selected | {edge.consumer for edge in edges}
    for _ in range(_MOST_CYCLES):
        graph = Graph(edges)
        path, error = graph.cycle(steps), cycle_error(graph, steps)
        if path is None or error is None:
            return
        yield Finding("problem", tuple(path[:-1]), error.message, error.hint)
        broken = min(pairwise(path), key=lambda pair: pair[1] in graph.declared_producers(pair[0]))
        edges = [edge for edge in edges if (edge.consumer, edge.producer) != broken]
    yield Finding("unchecked", tuple(sorted(selected)), f"The search stopped at {_MOST_CYCLES} cycles.")
