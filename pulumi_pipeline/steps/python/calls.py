"""Calls the user's own code for a step: its function, or a hook."""

from collections.abc import Callable
from typing import TypeVar

from pulumi_pipeline.extensions.context import StepContext, call_under_clock, written_files
from pulumi_pipeline.extensions.outputs_file import OutputsFile
from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.report import Action
from pulumi_pipeline.pulumi_cli.operations.operate import StepEnvironment
from pulumi_pipeline.steps.context import RunContext

T = TypeVar("T")


def step_context(context: RunContext, step: str, place: StepEnvironment, action: Action) -> StepContext:
    """Return the context that the user's function is given."""

    def confirm(question: str) -> bool:
        return context.request.yes or context.listener.confirm(question, ("y", "yes"))

    return StepContext(step, action, context.pipeline.estate, place, confirm)


def call_changing(
    context: RunContext, called: StepContext, function: Callable[[], T], *, is_ours: bool = False
) -> T:
    """Call code that may write to the work tree, and note its writes so that no gate refuses them."""
    with context.work_tree.noting_writes(written_files(called), may_write_more=not is_ours):
        return call_under_clock(called, function)


def call_hook(
    context: RunContext, step: str, place: StepEnvironment, name: str, hook: Callable[[], object]
) -> None:
    """Call a hook under the step's clock. Only one hook runs at a time."""
    is_ours = isinstance(getattr(context.pipeline.extensions, name), OutputsFile)
    called = step_context(context, step, place, context.request.action)
    with context.one_hook_at_a_time, context.phase(step, f"calling {name}"):
        try:
            call_changing(context, called, hook, is_ours=is_ours)
        except StepFailed as error:
            raise type(error)(f"The {name} hook failed: {error.message}", error.hint) from None
