"""The parts of Pulumi's engine events that we read.

The Automation API's event classes would do, but importing them costs a third of a preview.
"""

from typing import Any

from msgspec import Struct

from pulumi_pipeline.model.property_paths import parse_path
from pulumi_pipeline.model.report import PROVIDER_TYPE_PREFIX
from pulumi_pipeline.model.values import from_wire

REFERENCE_TYPE = "pulumi:pulumi:StackReference"
# Every kind of step that the engine of Pulumi 3.260 has.
ENGINE_OPS = (
    *("same", "create", "update", "delete", "import", "read", "refresh", "diff", "discard", "replace"),
    *("create-replacement", "import-replacement", "read-replacement", "delete-replaced", "discard-replaced"),
    *("remove-pending-replace", "extend-parameterize"),
)


class State(Struct, rename="camel"):
    urn: str = ""
    id: str = ""
    custom: bool = False
    # It is an old copy, which waits to be deleted.
    delete: bool = False
    # The program only reads it. Pulumi 3.125 doesn't say.
    external: bool = False
    taint: bool = False
    # Why it never became ready after its create or update.
    init_errors: list[str] | None = None
    parent: str = ""
    protect: bool = False
    retain_on_delete: bool = False
    inputs: dict[str, Any] | None = None
    outputs: dict[str, Any] | None = None
    provider: str = ""


class PropertyDiff(Struct, rename="camel"):
    # "add", "update" or "delete", with "-replace" after it if it forces a replace.
    diff_kind: str = ""


class EngineStep(Struct, rename="camel"):
    op: str
    urn: str
    type: str
    old: State | None = None
    new: State | None = None
    keys: list[str] | None = None
    diffs: list[str] | None = None
    detailed_diff: dict[str, PropertyDiff] | None = None

    @property
    def state(self) -> State:
        """The resource after the step, or before it if the step removes it."""
        return self.new or self.old or State()

    @property
    def said_to_differ(self) -> list[str]:
        """The top-level properties that the provider named."""
        named = [str(parse_path(path)[0]) for path in self.detailed_diff or ()]
        return list(dict.fromkeys((*(self.diffs or ()), *named)))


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
    """Return a URN without its stack and project."""
    return urn.split("::", 2)[-1]


def short_name(urn: str) -> str:
    """Return `type::name`, without the types of the resource's parents."""
    return f"{local_name(urn).partition('::')[0].rpartition('$')[2]}::{name_in(urn)}"


def is_provider(kind: str) -> bool:
    return kind.startswith(PROVIDER_TYPE_PREFIX)


def is_default_provider(kind: str, urn: str) -> bool:
    return is_provider(kind) and name_in(urn).partition("_")[0] == "default"
