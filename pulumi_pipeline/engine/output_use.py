"""Finds out who still needs what a step would take away: the facts for `output-in-use`."""

from collections.abc import Iterator
from uuid import uuid4

from msgspec.structs import replace

from pulumi_pipeline.engine.forecast import differ, last_line
from pulumi_pipeline.engine.job import Job
from pulumi_pipeline.engine.state import RunState
from pulumi_pipeline.estate.stack_file import read_stack_file
from pulumi_pipeline.gates.output_in_use import Use
from pulumi_pipeline.model.errors import PipelineError, StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import OutputPatch, Plan
from pulumi_pipeline.model.values import same
from pulumi_pipeline.stacks.inventory import side_by_side
from pulumi_pipeline.stacks.process import Clock
from pulumi_pipeline.steps.previews import Previewer


def deployed_consumers(run: RunState, job: Job) -> dict[str, PipelineError | None]:
    """The stacks that read this one; and, with the error, those whose state can't be read."""
    by_producer, unread = run.readers()
    found: dict[str, PipelineError | None] = {**dict.fromkeys(by_producer.get(job.id, ())), **unread}
    found.pop(job.id, None)
    return found


def uses_of_step(run: RunState, job: Job) -> Iterator[Use]:
    """The deployed consumers that a destroy would leave behind."""
    consumers = deployed_consumers(run, job)
    for step in run.graph.consumers(job.id) - consumers.keys():
        stack = run.pipeline.stacks.get(step)
        summary = run.deployed.inventory.known(stack) if stack else None
        if summary and summary.resources and job.id in run.graph.declared_producers(step):
            consumers[step] = None
    for step, problem in sorted(consumers.items()):
        if step not in run.jobs or not run.jobs[step].is_active:
            yield (
                Use(step, "unknown", problem=last_line(problem)) if problem else Use(step, "reads the stack")
            )


def uses_of_outputs(run: RunState, job: Job, removed: tuple[str, ...]) -> Iterator[Use]:
    consumers = deployed_consumers(run, job)
    readable = [run.pipeline.stacks[step] for step, problem in consumers.items() if problem is None]
    tried = side_by_side(lambda stack: _try_without(run, job, stack, removed), readable)
    for step, found in sorted(
        (consumers | dict(zip((stack.id for stack in readable), tried, strict=True))).items()
    ):
        if isinstance(found, PipelineError):
            yield Use(step, "unknown", removed, last_line(found))
        elif found:
            yield found


def _try_without(run: RunState, producer: Job, stack: Stack, removed: tuple[str, ...]) -> Use | None:
    """Preview a consumer with and without the outputs."""
    if run.deployed.files.files_changed(stack) is not False:
        return Use(stack.id, "has changed", removed)
    scratch = producer.place.scratch / f"without-{uuid4().hex}"
    clock = Clock(producer.place.clock.limit, run.interrupt)
    place = replace(producer.place, clock=clock, scratch=scratch, say=lambda text: None, heard=set())
    previewer = Previewer(stack, place, run.deployed.inventory, read_stack_file(run.pipeline.estate, stack))

    def plan_without(names: tuple[str, ...]) -> Plan | None:
        def patch(name: str) -> OutputPatch | None:
            reads_it = any(each.id == producer.id for each in run.pipeline.references.candidates(stack, name))
            return OutputPatch(removed=names) if reads_it else None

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

        if not is_needed(removed):
            return None
        singly = tuple(name for name in removed if is_needed((name,))) if 1 < len(removed) <= 5 else ()
    return Use(stack.id, "needs the outputs", singly or removed)
