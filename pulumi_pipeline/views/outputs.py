"""Reads the outputs that stacks have in the backend."""

from collections.abc import Sequence
from typing import Any

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.ids import stack_of
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.masking import masked_value
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.report import STACK_TYPE
from pulumi_pipeline.model.values import Secret, from_wire, has_secret, reveal, shown
from pulumi_pipeline.pulumi_cli.cli import Unready
from pulumi_pipeline.pulumi_cli.known_secrets import learn_deployed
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
    """Read each stack's outputs. Without `show_secrets`, a secret is masked in a plain output too."""
    answers = parallel_map(lambda stack: _read(stack, show_secrets), stacks)
    if answers and all(isinstance(answer, Unready) for answer in answers):
        raise next(answer for answer in answers if isinstance(answer, Unready))
    steps, unchecked = [], []
    for stack, answer in zip(stacks, answers, strict=True):
        if isinstance(answer, PipelineError):
            steps.append(StackOutputs(stack.id, stack.scope, stack_of(stack.id), error=redact(str(answer))))
            continue
        step, problem = answer
        steps.append(step if show_secrets else _masked(step))
        if problem:
            unchecked.append(
                f"A secret that {stack.id} exports as plain text isn't masked, since its secrets can't be "
                f"read: {redact(problem.message)}"
            )
    return Outputs(ok=not any(step.error for step in steps), steps=tuple(steps), notes=(*notes, *unchecked))


def _read(stack: Stack, show_secrets: bool) -> tuple[StackOutputs, PipelineError | None]:
    """Return the stack's outputs, and why its secrets couldn't be learnt, if they couldn't."""
    resources = resources_of(stack, reveal=show_secrets)
    root = next((each for each in resources if each.type == STACK_TYPE), None)
    if root is None:
        return StackOutputs(stack.id, stack.scope, stack_of(stack.id)), None
    # Not by `Deployment.outputs`, after which this process would mask the secrets that were asked for.
    stored = msgspec.json.decode(root.outputs) or {}
    outputs = {name: from_wire(stored[name], Secret) for name in sorted(stored)}
    secret = tuple(name for name, value in outputs.items() if has_secret(value))
    values = shown(reveal(outputs) if show_secrets else outputs)
    problem = learn_deployed(stack, resources) if outputs and not show_secrets else None
    return StackOutputs(stack.id, stack.scope, stack_of(stack.id), True, values, secret), problem


def _masked(step: StackOutputs) -> StackOutputs:
    outputs = {name: masked_value(value) for name, value in step.outputs.items()}
    secret = tuple(name for name in outputs if name in step.secret or outputs[name] != step.outputs[name])
    return replace(step, outputs=outputs, secret=secret)
