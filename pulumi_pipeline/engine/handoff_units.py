"""Which steps must share a CI job. A Python step's value, and the file that it writes, stay on its runner."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from msgspec import Struct

from pulumi_pipeline.engine.handoff_packing import Unit
from pulumi_pipeline.engine.pipeline import Pipeline
from pulumi_pipeline.estate.graph import Graph, Waits, find_cycle, in_order, reach
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.ids import stack_of
from pulumi_pipeline.model.wording import some

# A producer and a consumer.
Tie = tuple[str, str]


class Grouping(Struct, frozen=True):
    """`units` and `waits` go by each unit's first step."""

    units: dict[str, Unit]
    waits: dict[str, set[str]]
    # For a step, the file steps that its job runs again, so as to have their files.
    repeats: dict[str, set[str]]
    warnings: tuple[str, ...]

    def steps_to_run(self, steps: Collection[str]) -> list[str]:
        again = reach(steps, lambda step: self.repeats.get(step, ())) - set(steps)
        return [*sorted(again), *steps]


def group(pipeline: Pipeline, graph: Graph, waits: Waits) -> Grouping:
    python = {step: pipeline.python[step] for step in sorted(pipeline.python.keys() & waits.keys())}
    ties = {
        (value.id, step): pipeline.python[value.id].fallback is None
        for step, made in python.items()
        for value in made.takes
        if value.id in pipeline.python
    }
    takers = {consumer for _, consumer in ties}
    repeats = defaultdict(set)
    for step in (step for step, made in python.items() if made.writes):
        for consumer in sorted(graph.consumers(step) & waits.keys()):
            if step in takers:
                ties[step, consumer] = True
            else:
                repeats[consumer].add(step)
                ties.pop((step, consumer), None)
    for (producer, consumer), binding in ties.items():
        if binding and producer not in waits:
            raise PipelineError(
                f"{consumer} takes the value of {producer}, which won't deploy before it and has no "
                "fallback.",
                f"Select {producer} too (leave out --exclusive), or give it one with `@its_step.fallback`.",
            )
    leaders, warnings = _join(pipeline.stacks, waits, {tie: ties[tie] for tie in ties if tie[0] in waits})
    members = defaultdict(list)
    for step in in_order(waits):
        members[leaders[step]].append(step)
    names = {stack.name for stack in pipeline.stacks.values()}
    units = {key: Unit(_name(pipeline, graph, steps, names), tuple(steps)) for key, steps in members.items()}
    return Grouping(units, _contracted(waits, leaders), dict(repeats), tuple(warnings))


def _join(stacks: Collection[str], waits: Waits, ties: dict[Tie, bool]) -> tuple[dict[str, str], list[str]]:
    """Each step's leader, which it shares a job with. A tie that isn't binding is dropped if it must be."""
    leaders = {step: step for step in waits}
    warnings = []
    for (producer, consumer), binding in sorted(ties.items(), key=lambda tie: (not tie[1], tie[0])):
        joined = _merged(leaders, (producer, consumer))
        # What runs between the two has to be in their job too.
        while loop := find_cycle(_contracted(waits, joined)):
            joined = _merged(joined, loop)
        held = [step for step in joined if joined[step] == joined[producer] and step in stacks]
        if len(set(map(stack_of, held))) <= 1:
            leaders = joined
            continue
        problem = (
            f"{consumer} needs what {producer} makes, and a job with both would hold stacks of several "
            f"names: {some(sorted(held))}."
        )
        if binding:
            raise PipelineError(
                problem, "Make one such step for each stack name, or give its value a fallback."
            )
        warnings.append(f"{problem} It will get the fallback.")
    return leaders, warnings


def _merged(leaders: dict[str, str], steps: Iterable[str]) -> dict[str, str]:
    old = {leaders[step] for step in steps}
    new = min(old)
    return {step: new if leader in old else leader for step, leader in leaders.items()}


def _contracted(waits: Waits, leaders: dict[str, str]) -> dict[str, set[str]]:
    found: dict[str, set[str]] = {leader: set() for leader in leaders.values()}
    for step, earlier in waits.items():
        found[leaders[step]] |= {leaders[other] for other in earlier} - {leaders[step]}
    return found


def _name(pipeline: Pipeline, graph: Graph, steps: list[str], names: set[str]) -> str:
    """Whose credentials a job needs: its stacks'; or, with none, those that its steps are named for or
    have edges to."""
    touched = (other for step in steps for other in graph.producers(step) | graph.consumers(step))
    candidates = (
        {stack_of(step) for step in steps if step in pipeline.stacks},
        set(map(stack_of, steps)) & names,
        {stack_of(step) for step in touched if step in pipeline.stacks},
    )
    return next((min(found) for found in candidates if len(found) == 1), stack_of(steps[-1]))
