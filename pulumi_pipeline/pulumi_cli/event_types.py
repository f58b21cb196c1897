"""The parts of Pulumi's engine events that we read.

The Automation API's event classes would do, but importing them costs a third of a preview.
"""

from typing import Any

from msgspec import Struct

from pulumi_pipeline.model.property_paths import parse_path
from pulumi_pipeline.model.report import PROVIDER_TYPE_PREFIX
from pulumi_pipeline.model.values import from_wire

REFERENCE_TYPE = "pulumi:pulumi:StackReference"


class State(Struct, rename="camel"):
    urn: str = ""
    id: str = ""
    custom: bool = False
    # It is an old copy, which waits to be deleted.
    delete: bool = False
    # Pulumi 3.125 doesn't give it.
    external: bool = False
    parent: str = ""
    protect: bool = False
    retain_on_delete: bool = False
    inputs: dict[str, Any] | None = None
    outputs: dict[str, Any] | None = None
    provider: str = ""


class EngineStep(Struct, rename="camel"):
    op: str
    urn: str
    type: str
    old: State | None = None
    new: State | None = None
    keys: list[str] | None = None
    diffs: list[str] | None = None
    detailed_diff: dict[str, Any] | None = None

    @property
    def said_to_differ(self) -> list[str]:
        """The top-level properties that the provider named."""
        return self.diffs or [str(parse_path(path)[0]) for path in self.detailed_diff or ()]


class StepEvent(Struct):
    metadata: EngineStep


class Diagnostic(Struct):
    message: str = ""
    severity: str = ""
    urn: str = ""
    ephemeral: bool = False


class Policy(Struct, rename="camel"):
    message: str = ""
    resource_urn: str = ""
    policy_name: str = ""
    policy_pack_name: str = ""
    enforcement_level: str = ""


class Event(Struct, rename="camel"):
    resource_pre_event: StepEvent | None = None
    res_outputs_event: StepEvent | None = None
    res_op_failed_event: StepEvent | None = None
    diagnostic_event: Diagnostic | None = None
    policy_event: Policy | None = None
    summary_event: dict[str, Any] | None = None


def inputs_of(state: State | None) -> dict[str, Any]:
    return {name: from_wire(value) for name, value in ((state and state.inputs) or {}).items()}


def outputs_of(state: State | None) -> dict[str, Any]:
    return {name: from_wire(value) for name, value in ((state and state.outputs) or {}).items()}


def name_in(urn: str) -> str:
    return urn.split("::", 3)[-1]


def local_name(urn: str) -> str:
    """A URN without its stack and project."""
    return urn.split("::", 2)[-1]


def short_name(urn: str) -> str:
    """`type::name`, without the types of its parents."""
    return f"{local_name(urn).partition('::')[0].rpartition('$')[2]}::{name_in(urn)}"


def is_provider(kind: str) -> bool:
    return kind.startswith(PROVIDER_TYPE_PREFIX)


def is_default_provider(kind: str, urn: str) -> bool:
    return is_provider(kind) and name_in(urn).partition("_")[0] == "default"
