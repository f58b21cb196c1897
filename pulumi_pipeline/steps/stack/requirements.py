"""What a stack needs before a run may take it."""

import os
from collections.abc import Collection, Iterator

from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.request import Request
from pulumi_pipeline.pulumi_cli.cli import check_login, find_pulumi
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE
from pulumi_pipeline.workspace.pipeline import Pipeline


def check_stack(pipeline: Pipeline, request: Request, stack: Stack, steps: Collection[str]) -> Iterator[str]:
    """Raise an error if this stack rules out a run of these steps, and yield any warnings."""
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


def with_policy_packs(pipeline: Pipeline, stack: Stack) -> Stack:
    """Return the stack with the folders of its policy packs. Raise if one of those is no pack."""
    packs = {
        name: pipeline.estate.root / name for name in pipeline.config.settings_for(stack.id).policy_packs
    }
    for name, folder in packs.items():
        if not any(os.path.isfile(folder / f"PulumiPolicy.{suffix}") for suffix in ("yaml", "yml", "json")):
            raise PipelineError(
                f"{CONFIG_FILE}: under policy_packs, {name} is no folder with a PulumiPolicy.yaml.",
                "Give the pack's folder, from the repository root.",
            )
    return replace(stack, policy_packs=tuple(dict.fromkeys(packs.values())))
