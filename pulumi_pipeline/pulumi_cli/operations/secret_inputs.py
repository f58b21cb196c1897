"""Marks the inputs that Pulumi's events show in the clear, though it treats their values as secrets.

`additionalSecretOutputs` marks only an output, and so may a provider. The input of that name is as secret.
"""

from collections.abc import Callable, Collection, Mapping
from typing import Any, NamedTuple

from pulumi_pipeline.model.values import (
    Secret,
    Values,
    from_wire,
    has_secret,
    remember_resource_secrets,
    secret_like,
    to_wire,
    wire_has_secret,
)
from pulumi_pipeline.pulumi_cli.event_types import EngineStep, State, local_name


class _Declaration(NamedTuple):
    read_inputs: Callable[[], Values]
    secret_outputs: Collection[str]


class SecretInputs:
    """What one step's program has declared, as the relay saw it. A resource goes by its `local_name`."""

    def __init__(self) -> None:
        self._declared: dict[str, _Declaration] = {}

    def declare(self, key: str, read_inputs: Callable[[], Values], secret_outputs: Collection[str]) -> None:
        """Note a resource before Pulumi hears of it. Its inputs are only decoded if it has a secret."""
        self._declared[key] = _Declaration(read_inputs, secret_outputs)
        if secret_outputs:
            self._learn_like(key, dict.fromkeys(secret_outputs, Secret(sealed=True)))

    def learn_like_state(self, secret_properties: Mapping[str, Values]) -> None:
        """Learn the new values of the properties that are secrets in the state, which has them by URN."""
        for urn, properties in secret_properties.items():
            self._learn_like(local_name(urn), properties)

    def mark(self, step: EngineStep) -> None:
        """Rewrite a step's event, so that these inputs are secrets both before and after it."""
        key = local_name(step.urn)
        declared = self._declared.get(key)
        models: list[Values] = [
            dict.fromkeys(declared.secret_outputs if declared else (), Secret(sealed=True))
        ]
        states = [state for state in (step.old, step.new) if state and state.inputs]
        models += map(_secret_only_as_output, states)
        for state in states:
            for model in filter(None, models):
                state.inputs = {
                    name: _marked(value, model[name]) if name in model else value
                    for name, value in (state.inputs or {}).items()
                }
        # A provider may make a secret of what the program gave in the clear.
        if step.new and wire_has_secret(step.new.inputs):
            self._learn_like(key, from_wire(step.new.inputs, Secret))

    def _learn_like(self, key: str, model: Values) -> None:
        if declared := self._declared.get(key):
            remember_resource_secrets(declared.read_inputs(), model)


def _secret_only_as_output(state: State) -> Values:
    """Return the outputs that hold a secret where the input of the same name holds none."""
    inputs, outputs = state.inputs or {}, state.outputs or {}
    return {
        name: from_wire(outputs[name], Secret)
        for name in inputs.keys() & outputs.keys()
        if wire_has_secret(outputs[name]) and not wire_has_secret(inputs[name])
    }


def _marked(wire: Any, model: Any) -> Any:
    value = from_wire(wire, Secret)
    return wire if has_secret(value) else to_wire(secret_like(value, model))
