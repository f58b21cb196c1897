"""What a stack needs before a run may take it."""

from collections.abc import Collection, Iterator

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.request import Request
from pulumi_pipeline.pipeline.pipeline import Pipeline
from pulumi_pipeline.stacks.cli import check_login, find_pulumi


def check_stack(pipeline: Pipeline, request: Request, stack: Stack, steps: Collection[str]) -> Iterator[str]:
    """Raises for what rules out a run of these steps, and gives warnings for the rest."""
    check_login(stack)
    for twin in pipeline.references.twins(stack):
        problem = (
            f"{stack.id} and {twin} are one stack to Pulumi ({stack.project.name}/{stack.name} in one "
            "backend), so each would delete the other's resources."
        )
        if request.mutates and twin in steps:
            raise PipelineError(problem, "Give one of the projects another name, or another backend.")
        yield problem
    find_pulumi(stack)
