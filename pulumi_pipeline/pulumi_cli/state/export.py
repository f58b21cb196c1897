"""Reads a stack's deployed state, always through the CLI."""

import hashlib
import json
from typing import Any

import msgspec
from msgspec import Raw, Struct

from pulumi_pipeline.model.errors import PipelineError, StepFailed, attempt
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.report import STACK_TYPE
from pulumi_pipeline.model.values import Secret, from_wire, has_secret, shown
from pulumi_pipeline.pulumi_cli.backend import backend_identity, is_cloud
from pulumi_pipeline.pulumi_cli.cli import NoSuchStack, ask, check_backend_has
from pulumi_pipeline.pulumi_cli.event_types import REFERENCE_TYPE, is_provider, name_in
from pulumi_pipeline.pulumi_cli.names import full_name
from pulumi_pipeline.pulumi_cli.state.digest_sets import digest_set, mentioned_words

_EMPTY = Raw(b"{}")
_REREADS = 3
# A move puts this and the source's step id in each record that it writes. The field is only informative, and
# Pulumi overwrites it when the program next registers the resource.
MOVE_MARK = "pulumi-pipeline-move/1:"
_revealed: set[tuple[str, str]] = set()


class Resource(Struct, frozen=True, rename="camel"):
    """Properties stay unparsed until asked for, since a large state has megabytes of them."""

    urn: str
    type: str
    id: str = ""
    custom: bool = False
    external: bool = False
    protect: bool = False
    retain_on_delete: bool = False
    ignore_changes: list[str] | None = None
    delete: bool = False
    import_id: str = msgspec.field(default="", name="importID")
    provider: str = ""
    dependencies: list[str] | None = None
    deleted_with: str = ""
    replace_with: list[str] | None = None
    # A delete-first replace has deleted its object, and hasn't made the new one.
    pending_replacement: bool = False
    # The resource that it is a part of, such as a Terraform module. No program registers such a view.
    view_of: str = ""
    snippet_id: str = msgspec.field(default="", name="snippetID")
    resource_hooks: dict[str, list[str]] | None = None
    inputs: Raw = _EMPTY
    outputs: Raw = _EMPTY
    # For each input, the URNs of the resources that its value came from.
    property_dependencies: dict[str, list[str] | None] | None = None
    source_position: str = ""

    @property
    def is_managed(self) -> bool:
        """Whether the stack owns an object for this record, unlike a component, a provider or a read."""
        return self.custom and not self.external and not is_provider(self.type)


def properties(raw: Raw) -> dict[str, Any]:
    return {name: from_wire(value) for name, value in (msgspec.json.decode(raw) or {}).items()}


class _PendingOperation(Struct, frozen=True):
    resource: Resource
    type: str


class _Manifest(Struct, frozen=True):
    time: str = ""


class _SecretsProvider(Struct, frozen=True):
    state: dict[str, Any] | None = None


class Deployment(Struct, frozen=True):
    manifest: _Manifest = _Manifest()
    secrets_providers: _SecretsProvider | None = None
    _resources: list[Resource] | None = msgspec.field(default=None, name="resources")
    pending_operations: list[_PendingOperation] | None = None

    @property
    def resources(self) -> list[Resource]:
        return self._resources or []

    @property
    def with_unfinished(self) -> list[Resource]:
        """The records, and those that an operation which never ended was about to write."""
        return [*self.resources, *(each.resource for each in self.pending_operations or ())]

    @property
    def outputs(self) -> dict[str, Any]:
        root = next((each for each in self.resources if each.type == STACK_TYPE), None)
        return properties(root.outputs) if root else {}

    @property
    def references(self) -> dict[str, dict[str, Any] | None]:
        """Each stack that it reads, with its snapshot of that one's outputs: None if it is all sealed."""
        found = {}
        for each in self.resources:
            if each.type == REFERENCE_TYPE:
                held = properties(each.outputs).get("outputs") or {}
                found[each.id] = held.value if isinstance(held, Secret) else held
        return found

    @property
    def key(self) -> dict[str, str]:
        """The key to its secrets, as a stack file would hold it. Empty where the service keeps it."""
        state = (self.secrets_providers and self.secrets_providers.state) or {}
        if "encryptedkey" in state:
            return {"secretsprovider": state.get("url", ""), "encryptedkey": state["encryptedkey"]}
        return {"encryptionsalt": state["salt"]} if "salt" in state else {}

    @property
    def unfinished(self) -> tuple[str, ...]:
        return tuple(f"{each.type} {name_in(each.resource.urn)}" for each in self.pending_operations or ())

    @property
    def pending_creates(self) -> tuple[str, ...]:
        """The URNs whose create began, and whose end Pulumi never recorded."""
        return tuple(each.resource.urn for each in self.pending_operations or () if each.type == "creating")


class _Export(Struct):
    deployment: Deployment | None = None


def export(stack: Stack, *, reveal: bool = False, name: str | None = None) -> Deployment | None:
    """The state of this stack, or of the one called `name` in its backend. None when there is no such."""
    if name and is_cloud(stack) and name.count("/") != 2:
        raise StepFailed(
            f"{stack.id} reads {name!r}, and Pulumi Cloud needs a StackReference's whole name.",
            "Write it as <organization>/<project>/<stack>.",
        )
    try:
        check_backend_has(stack)
        flags = ["--show-secrets"] if reveal else []
        answer = ask_for_export(stack, f"--stack={name or full_name(stack)}", *flags)
        return msgspec.json.decode(answer, type=_Export).deployment or Deployment()
    except NoSuchStack:
        return None
    except msgspec.MsgspecError as error:
        raise StepFailed(f"The state of {name or stack.id} isn't in a form that we know: {error}") from None


def resources_of(stack: Stack, *, reveal: bool = False) -> list[Resource]:
    """A stack that isn't in the backend has none."""
    return (export(stack, reveal=reveal) or Deployment()).resources


def ask_for_export(stack: Stack, *flags: str) -> bytes:
    """A `file://` backend empties a state's `.attrs` file before it writes it, so a read beside an `up`,
    ours or a teammate's, can find it empty."""
    for _ in range(_REREADS):
        try:
            return ask(stack, "stack", "export", *flags)
        except StepFailed as error:
            if "failed to load checkpoint: EOF" not in error.message:
                raise
    return ask(stack, "stack", "export", *flags)


def read_outputs(stack: Stack, name: str | None = None) -> dict[str, Any] | None:
    """Deployed outputs, with their secrets revealed where we hold the key, and sealed where we don't."""
    deployment = attempt(lambda: export(stack, reveal=True, name=name))
    if isinstance(deployment, PipelineError):
        deployment = export(stack, name=name)
    if deployment is None:
        return None
    outputs = deployment.outputs
    _revealed.add(_identity(stack, name or full_name(stack)))
    return outputs


def was_revealed(stack: Stack, name: str) -> bool:
    """Whether this process already knows the secret outputs of the stack by that name, as far as it can."""
    return _identity(stack, name) in _revealed


def _identity(stack: Stack, name: str) -> tuple[str, str]:
    return backend_identity(stack), name if "/" in name else f"organization/{stack.project.name}/{name}"


# A digest of each output, with its secrets masked. It ends in `*` where there were any.
Fingerprints = dict[str, str]


class Summary(Struct, frozen=True):
    """What the graph needs of a state. It holds no value, so it may be cached."""

    exists: bool = False
    resources: int = 0
    written: str = ""
    outputs: Fingerprints = {}
    references: dict[str, Fingerprints | None] = {}
    unfinished: tuple[str, ...] = ()
    # As its URNs give it.
    project: str = ""
    # The names of the resources that a replace has left standing.
    old_copies: tuple[str, ...] = ()
    # By URN, the step that a resource was moved here from, until a deploy has taken it up.
    moved_in: dict[str, str] = {}
    # Digest sets: of the types and ids of its objects, and of the id words in its inputs, outputs and reads.
    owns: bytes = b""
    mentions: bytes = b""

    @property
    def has_secret_outputs(self) -> bool:
        return any(digest.endswith("*") for digest in self.outputs.values())


def summarize(deployment: Deployment | None) -> Summary:
    if deployment is None:
        return Summary()
    managed = [each for each in deployment.with_unfinished if each.is_managed]
    given = [
        each.outputs if each.type in (STACK_TYPE, REFERENCE_TYPE) else each.inputs
        for each in deployment.with_unfinished
    ]
    return Summary(
        exists=True,
        resources=len(deployment.resources),
        written=deployment.manifest.time,
        outputs=_fingerprints(deployment.outputs),
        references={name: held and _fingerprints(held) for name, held in deployment.references.items()},
        unfinished=deployment.unfinished,
        project=next((each.urn.split("::")[1] for each in deployment.resources), ""),
        old_copies=tuple(name_in(each.urn) for each in managed if each.delete),
        moved_in={
            each.urn: each.source_position.removeprefix(MOVE_MARK)
            for each in deployment.resources
            if each.source_position.startswith(MOVE_MARK)
        },
        owns=digest_set(text for each in managed for text in (each.type, each.id)),
        mentions=digest_set(mentioned_words(b" ".join(given).decode())),
    )


def _fingerprints(outputs: dict[str, Any]) -> Fingerprints:
    return {
        name: hashlib.sha256(json.dumps(shown(value), sort_keys=True).encode()).hexdigest()[:24]
        + ("*" if has_secret(value) else "")
        for name, value in outputs.items()
        # An output that a cutover removes is null between the phases.
        if value is not None
    }
