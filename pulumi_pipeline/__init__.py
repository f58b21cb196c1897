"""Preview and apply a repository of Pulumi stacks in order, side by side, behind gates."""

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from pulumi_pipeline.commands.invoke.namespace import namespace
    from pulumi_pipeline.extensions.context import StepContext
    from pulumi_pipeline.extensions.inputs import Published
    from pulumi_pipeline.extensions.kinds import command_step, confirm_step, file_step
    from pulumi_pipeline.extensions.outputs_file import write_outputs
    from pulumi_pipeline.extensions.python_step import Outputs, Step, Value, stack_outputs, step
    from pulumi_pipeline.extensions.team_gate import Plan, Resource, gate
    from pulumi_pipeline.model.ids import StepId
    from pulumi_pipeline.model.report import Report

__all__ = [
    "Outputs",
    "Plan",
    "Published",
    "Report",
    "Resource",
    "Step",
    "StepContext",
    "StepId",
    "Value",
    "command_step",
    "confirm_step",
    "file_step",
    "gate",
    "namespace",
    "stack_outputs",
    "step",
    "write_outputs",
]

# Each name is imported when first used: a commit hook or a pytest run needs none of them.
_HOMES = {
    "commands.invoke.namespace": ("namespace",),
    "model.ids": ("StepId",),
    "model.report": ("Report",),
    "extensions.context": ("StepContext",),
    "extensions.inputs": ("Published",),
    "extensions.kinds": ("command_step", "confirm_step", "file_step"),
    "extensions.outputs_file": ("write_outputs",),
    "extensions.python_step": ("Outputs", "Step", "Value", "stack_outputs", "step"),
    "extensions.team_gate": ("Plan", "Resource", "gate"),
}

if not TYPE_CHECKING:

    def __getattr__(name: str) -> object:
        for module, names in _HOMES.items():
            if name in names:
                from pulumi_pipeline.system.bytecode import caching_bytecode

                with caching_bytecode():
                    return getattr(import_module(f"{__name__}.{module}"), name)
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
