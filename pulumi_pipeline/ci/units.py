"""Finds the steps that must share a CI job, because a value, a file or a cutover can't leave its runner."""

from collections import defaultdict
from collections.abc import Collection, Iterable

from msgspec import Struct

from pulumi_pipeline.ci.packing import Unit, contracted
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.ids import stack_of
from pulumi_pipeline.model.wording import command, some
from pulumi_pipeline.moves.entries import moves
from pulumi_pipeline.workspace.graph.order import Graph, Waits, find_cycle, in_order, reach
from pulumi_pipeline.workspace.pipeline import Pipeline

# A producer and a consumer.
Tie = tuple[str, str]


class Grouping(Struct, frozen=True):
    """The steps of a deploy, in units that each need one job. A unit's key is one of its steps."""

    units: dict[str, Unit]
    waits: dict[str, set[str]]
    # For a step, the file steps that its job runs again, so as to have their files.
    repeats: dict[str, set[str]]
    warnings: tuple[str, ...]

    def steps_to_run(self, steps: Collection[str]) -> list[str]:
        again = reach(steps, lambda step: self.repeats.get(step, ())) - set(steps)
        return [*sorted(again), *steps]


def group(pipeline: Pipeline, graph: Graph, waits: Waits, cutovers: Collection[Tie] = ()) -> Grouping:
    order = list(in_order(waits))
    names = {stack.name for stack in pipeline.stacks.values()}
    ties, repeats = _ties(pipeline, graph, order)
    # Both phases of a cutover are one run.
    ties |= {tie: False for tie in cutovers if {*tie} <= waits.keys() and tie not in ties}
    leaders, warnings = _join(pipeline, names, waits, ties)
    members = grouped((leaders[step], step) for step in order)
    units = {key: Unit(_name(pipeline, graph, steps, names), tuple(steps)) for key, steps in members.items()}
    return Grouping(units, contracted(waits, leaders), repeats, tuple(warnings))


def _ties(pipeline: Pipeline, graph: Graph, order: list[str]) -> tuple[dict[Tie, bool], dict[str, set[str]]]:
    """Find the steps that should share a job.

    Return each such pair with whether it must, and by step the file steps that its job can repeat instead.
    """
    python, selected = pipeline.python, set(order)
    ties: dict[Tie, bool] = {}
    repeats: dict[str, set[str]] = defaultdict(set)
    for step in (step for step in order if step in python):
        givers = {value.id for value in python[step].takes if value.id in python} - repeats[step]
        for giver in sorted(givers):
            binding = python[giver].fallback is None
            if giver in selected:
                ties.setdefault((giver, step), binding)
            elif binding:
                raise PipelineError(
                    f"{step} takes the value of {giver}, which won't deploy before it and has no fallback.",
                    f"Select {giver} too (leave out --exclusive), or give it one with `@its_step.fallback`.",
                )
        for reader in _readers(pipeline, graph, step) & selected if python[step].writes else ():
            # It can't run again where the value that it takes isn't to be had.
            if givers & selected:
                ties[step, reader] = True
            else:
                repeats[reader].add(step)
    for move in moves(pipeline.config, pipeline.stacks):
        if {move.source, move.target} <= selected and stack_of(move.source) == stack_of(move.target):
            ties[move.source, move.target] = True
    return ties, dict(repeats)


def _readers(pipeline: Pipeline, graph: Graph, writer: str) -> set[str]:
    """Return the steps that may read a step's file: its consumers, and theirs as far as the first stack."""
    return reach([writer], lambda step: graph.consumers(step) if step in pipeline.python else ()) - {writer}


def _join(
    pipeline: Pipeline, names: set[str], waits: Waits, ties: dict[Tie, bool]
) -> tuple[dict[str, str], list[str]]:
    """Map each step to the leader of its job, and return the warnings too.

    A tie that would mix stack names is an error if it is binding, and is otherwise dropped.
    """
    leaders = {step: step for step in waits}
    warnings = []
    for (producer, consumer), binding in sorted(ties.items(), key=lambda tie: (not tie[1], tie[0])):
        joined = _merged(leaders, (producer, consumer))
        # What runs between the two has to be in their job too.
        while loop := find_cycle(contracted(waits, joined)):
            joined = _merged(joined, loop)
        # A Python step with a stack's name needs that name's credentials, as the stack does.
        held = [step for step in joined if joined[step] == joined[producer] and stack_of(step) in names]
        if len(set(map(stack_of, held))) <= 1:
            leaders = joined
            continue
        if producer in pipeline.stacks:
            raise PipelineError(
                f"The deletes of {producer} wait for {consumer}, and a job with both would need the "
                f"credentials of several names: {some(sorted(held))}.",
                f"Run it in one job that has them all: {command('deploy', [producer], '--downstream')}",
            )
        problem = (
            f"{consumer} needs what {producer} makes, and a job with both would need the credentials of "
            f"several names: {some(sorted(held))}."
        )
        if binding:
            other_way = "" if pipeline.python[producer].writes else ", or give its value a fallback"
            raise PipelineError(problem, f"Make one such step for each stack name{other_way}.")
        warnings.append(f"{problem} It will get the fallback.")
    return leaders, warnings


def _merged(leaders: dict[str, str], steps: Iterable[str]) -> dict[str, str]:
    old = {leaders[step] for step in steps}
    new = min(old)
    return {step: new if leader in old else leader for step, leader in leaders.items()}


def _name(pipeline: Pipeline, graph: Graph, steps: list[str], names: set[str]) -> str:
    """Return the stack name whose credentials a job needs, from its steps' names or else their edges."""
    touched = (other for step in steps for other in graph.producers(step) | graph.consumers(step))
    candidates = (
        set(map(stack_of, steps)) & names,
        {stack_of(step) for step in touched if step in pipeline.stacks},
    )
    return next((min(found) for found in candidates if len(found) == 1), stack_of(steps[-1]))
