"""Makes the Automation API's `Stack`, for steps written in Python."""

import os
from typing import TYPE_CHECKING

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.cli import check_login, find_pulumi
from pulumi_pipeline.pulumi_cli.names import full_name
from pulumi_pipeline.pulumi_cli.program.interpreter import program_environment

if TYPE_CHECKING:
    from pulumi import automation


def automation_stack(stack: Stack) -> "automation.Stack":
    from pulumi import automation

    find_pulumi(stack)
    check_login(stack)

    class Workspace(automation.LocalWorkspace):
        def select_stack(self, stack_name: str) -> None:
            """Leave the user's selected stack alone: every command names its own."""

    ours = dict(program_environment(stack).items() - os.environ.items())
    workspace = Workspace(work_dir=str(stack.project.directory), env_vars=ours)
    return automation.Stack.select(full_name(stack), workspace)
