"""Which runner a step gets. The engine's loop knows only their protocol."""

from pulumi_pipeline.steps.command import CommandRunner
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.install import InstallRunner
from pulumi_pipeline.steps.python.runner import PythonRunner
from pulumi_pipeline.steps.runner import Runner
from pulumi_pipeline.steps.stack.moving import MovingRunner, moves_of
from pulumi_pipeline.steps.stack.runner import StackRunner


def runner_for(context: RunContext, step: str) -> Runner:
    if step in context.pipeline.python:
        return PythonRunner(context, context.pipeline.python[step])
    if context.request.action == "install":
        return InstallRunner(context, context.pipeline.stacks[step])
    if context.request.action == "exec":
        return CommandRunner(context, context.pipeline.stacks[step])
    if moves := moves_of(context, step):
        return MovingRunner(context, context.pipeline.stacks[step], moves)
    return StackRunner(context, context.pipeline.stacks[step])
