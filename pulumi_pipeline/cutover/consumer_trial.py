"""Finds out which of a producer's outputs a deployed consumer uses, by previewing it with others."""

from collections.abc import Callable
from uuid import uuid4

from msgspec.structs import replace

from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import OutputPatch, Plan
from pulumi_pipeline.model.values import same
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import StepRun
from pulumi_pipeline.steps.stack.forecast import differ
from pulumi_pipeline.steps.stack.previews import Previewer
from pulumi_pipeline.system.process import Clock

_MOST_TRIED_SINGLY = 5


def outputs_used(
    context: RunContext,
    producer: StepRun,
    stack: Stack,
    names: tuple[str, ...],
    alter: Callable[[tuple[str, ...]], OutputPatch],
) -> tuple[str, ...]:
    """Of these outputs, those without which it plans differently. `alter` removes or changes some."""
    pipeline, place = context.pipeline, producer.runner.place
    clock, scratch = Clock(place.clock.limit, context.interrupt), place.scratch / f"without-{uuid4().hex}"
    place = replace(place, clock=clock, scratch=scratch, say=lambda text: None, heard=set())
    previewer = Previewer(context, stack, place)

    def plan_without(names: tuple[str, ...]) -> Plan | None:
        def patch(name: str) -> OutputPatch | None:
            reads_it = any(each.id == producer.id for each in pipeline.references.candidates(stack, name))
            return alter(names) if reads_it else None

        preview = previewer.relayed(patch)
        if preview.error and (not names or type(preview.error) is not StepFailed):
            raise preview.error
        if not preview.served:
            raise StepFailed(preview.relay_problem or "its program reads the stack out of the relay's sight")
        return None if preview.error else replace(preview.plan, old_outputs={})

    with clock.ticking():
        baseline = plan_without(())
        assert baseline is not None

        def is_needed(names: tuple[str, ...]) -> bool:
            plan = plan_without(names)
            return (
                plan is None or differ(baseline, plan) or not same(dict(baseline.outputs), dict(plan.outputs))
            )

        if not is_needed(names):
            return ()
        few = names if 1 < len(names) <= _MOST_TRIED_SINGLY else ()
        return tuple(name for name in few if is_needed((name,))) or names
