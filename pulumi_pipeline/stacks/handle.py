"""The Automation API's `Stack`, for steps written in Python."""

import os
from typing import TYPE_CHECKING

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.stacks.cli import check_login, environment, find_pulumi

if TYPE_CHECKING:
    from pulumi import automation


def automation_stack(stack: Stack) -> "automation.Stack":
    from pulumi import automation

    find_pulumi(stack)
    check_login(stack)

    class Workspace(automation.LocalWorkspace):
        def select_stack(self, stack_name: str) -> None:
            """Leave the user's selected stack alone: every command names its own."""

    ours = {name: value for name, value in environment(stack).items() if os.environ.get(name) != value}
    workspace = Workspace(work_dir=str(stack.project.directory), env_vars=ours)
    return automation.Stack.select(stack.qualified_name, workspace)
