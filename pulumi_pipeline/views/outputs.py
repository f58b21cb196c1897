"""Reads the outputs that stacks have in the backend."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.ids import stack_of
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.report import STACK_TYPE
from pulumi_pipeline.model.values import Secret, from_wire, has_secret, reveal, shown
from pulumi_pipeline.pulumi_cli.cli import Unready
from pulumi_pipeline.pulumi_cli.state.export import resources_of
from pulumi_pipeline.system.parallel import parallel_map


class StackOutputs(Struct, frozen=True):
    id: str
    scope: str
    stack: str
    deployed: bool = False
    outputs: dict[str, Any] = {}
    # The outputs that are secrets, or hold one.
    secret: tuple[str, ...] = ()
    error: str | None = None


class Outputs(Struct, frozen=True, kw_only=True):
    """The JSON of `outputs`: only add to it. `ok` says that every state could be read."""

    schema: int = 1
    ok: bool
    steps: tuple[StackOutputs, ...]
    notes: tuple[str, ...] = ()


def deployed_outputs(stacks: Sequence[Stack], *, show_secrets: bool, notes: Sequence[str]) -> Outputs:
    answers = parallel_map(lambda stack: _read(stack, show_secrets), stacks)
    if answers and all(isinstance(answer, Unready) for answer in answers):
        raise next(answer for answer in answers if isinstance(answer, Unready))
    steps = tuple(
        StackOutputs(stack.id, stack.scope, stack_of(stack.id), error=redact(str(answer)))
        if isinstance(answer, PipelineError)
        else answer
        for stack, answer in zip(stacks, answers, strict=True)
    )
    return Outputs(ok=not any(step.error for step in steps), steps=steps, notes=tuple(notes))


def _read(stack: Stack, show_secrets: bool) -> StackOutputs:
    resources = resources_of(stack, reveal=show_secrets)
    root = next((each for each in resources if each.type == STACK_TYPE), None)
    if root is None:
        return StackOutputs(stack.id, stack.scope, stack_of(stack.id))
    # Not by `Deployment.outputs`, after which this process would mask the secrets that were asked for.
    stored = msgspec.json.decode(root.outputs) or {}
    outputs = {name: from_wire(stored[name], Secret) for name in sorted(stored)}
    secret = tuple(name for name, value in outputs.items() if has_secret(value))
    values = shown(reveal(outputs) if show_secrets else outputs)
    return StackOutputs(stack.id, stack.scope, stack_of(stack.id), True, values, secret)
