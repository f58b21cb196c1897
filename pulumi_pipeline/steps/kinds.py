"""Which runner a step gets. The engine's loop knows only their protocol."""

from collections.abc import Callable

from pulumi_pipeline.cutover.runner import RestoringRunner
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.report import Action
from pulumi_pipeline.moves.runner import MoveSourceDestroyRunner, MovingRunner, moves_of
from pulumi_pipeline.removed.runner import RemovalRunner
from pulumi_pipeline.steps.command import CommandRunner
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.install import InstallRunner
from pulumi_pipeline.steps.python.runner import PythonRunner
from pulumi_pipeline.steps.runner import Runner
from pulumi_pipeline.steps.stack.destroy import DestroyRunner
from pulumi_pipeline.steps.stack.drift import DriftRunner
from pulumi_pipeline.steps.stack.refresh import RefreshRunner

_STACK_RUNNERS: dict[Action, Callable[[RunContext, Stack], Runner]] = {
    "diff": RestoringRunner,
    "deploy": RestoringRunner,
    "destroy": DestroyRunner,
    "refresh": RefreshRunner,
    "drift": DriftRunner,
    "install": InstallRunner,
    "exec": CommandRunner,
}


def runner_for(context: RunContext, step: str) -> Runner:
    """Return the runner for a step, by its kind and the run's action."""
    if step in context.pipeline.python:
        return PythonRunner(context, context.pipeline.python[step])
    action, stack = context.request.action, context.pipeline.stacks[step]
    if stack.removed:
        return RemovalRunner(context, stack)
    if moves := moves_of(context, step):
        return (MoveSourceDestroyRunner if action == "destroy" else MovingRunner)(context, stack, moves)
    return _STACK_RUNNERS[action](context, stack)
