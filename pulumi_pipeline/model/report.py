"""What a run reports. These types are the JSON report, and give its schema: only add to them."""

from collections.abc import Iterator
from datetime import datetime
from typing import Any, Literal

from msgspec import Struct

from pulumi_pipeline.model.errors import ExitCode

REPORT_SCHEMA = 1
# Opens a generated file that isn't JSON, so that `checkout` knows it for one of ours.
REPORT_MARK = "pulumi-pipeline report"
STACK_TYPE = "pulumi:pulumi:Stack"
PROVIDER_TYPE_PREFIX = "pulumi:providers:"

Action = Literal["diff", "deploy", "refresh", "destroy", "drift", "exec", "install", "revert"]
Operation = Literal["create", "import", "update", "replace", "delete", "forget", "move", "restore", "unknown"]
Status = Literal["ok", "failed", "refused", "deferred", "skipped", "cancelled"]
Verdict = Literal["passed", "warned", "waived", "refused"]


class GateResult(Struct, frozen=True):
    name: str
    verdict: Verdict
    reasons: tuple[str, ...] = ()


class ResourceChange(Struct, frozen=True):
    """One operation. In `values` and `before`, "[secret]" and "[unknown]" stand for such values.

    A `forget` leaves the state and stays in the cloud. A `move` goes to another stack's state. A `restore`
    makes an old copy the live resource again. `unknown` is a step of Pulumi's that this release doesn't know.
    """

    op: Operation
    urn: str
    type: str
    name: str
    properties: tuple[str, ...] = ()
    values: dict[str, Any] = {}
    before: dict[str, Any] = {}
    # For a replace: the properties that force it.
    forced_by: tuple[str, ...] = ()
    # For a replace: the old one goes before the new exists. For a delete: it is part of such a replace.
    delete_first: bool = False
    # It follows only from a value that isn't known yet.
    possible: bool = False
    # It only bumps a provider's version.
    version_only: bool = False
    # The id that the cloud gave it, if it has one already.
    id: str | None = None
    # The options that change: `protect`, `retainOnDelete`, `provider`, `import`, and `urn` by an alias.
    options: dict[str, Any] = {}
    options_before: dict[str, Any] = {}
    # The paths of the secrets that change, where the provider names them.
    changed_secrets: tuple[str, ...] = ()
    # For a replace: `retainOnDelete` leaves the old one in the cloud.
    retained: bool = False
    # For a delete: it is what an earlier replace has left standing.
    old_copy: bool = False
    # For a create or replace: by path, the texts that the provider filled in, and the seed that it was given.
    generated: dict[str, str] = {}
    seed: str | None = None
    # For a create or replace: by path, the names with a random part, which an apply may choose anew.
    autonamed: dict[str, str] = {}
    # Why it changes, or what else to know of it, where the other fields don't say.
    reason: str | None = None
    # The name of the resource whose provider makes this change, such as a Terraform module.
    view_of: str | None = None

    @property
    def destructive(self) -> bool:
        """Whether it may delete a cloud object, which the stack's own record and a provider aren't."""
        bookkeeping = self.type == STACK_TYPE or self.type.startswith(PROVIDER_TYPE_PREFIX)
        return self.op == "unknown" or (self.op in ("delete", "replace") and not bookkeeping)

    @property
    def delete_can_wait(self) -> bool:
        """Whether Pulumi deletes the object only at the end of the update, where a cutover can delay it."""
        is_at_once = self.delete_first or self.view_of is not None or self.op == "unknown"
        return self.destructive and not (is_at_once or self.retained)


class OutputChanges(Struct, frozen=True):
    """How a step's outputs change. `possible` names those of `changed` that may turn out the same."""

    added: tuple[str, ...] = ()
    changed: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()
    possible: tuple[str, ...] = ()
    values: dict[str, Any] = {}
    before: dict[str, Any] = {}

    @property
    def names(self) -> tuple[str, ...]:
        return tuple(sorted((*self.added, *self.changed, *self.removed)))


class Cause(Struct, frozen=True):
    """A producer whose changing outputs are why a step changes. `outputs` is empty if unknown."""

    producer: str
    outputs: tuple[str, ...]


class Drift(Struct, frozen=True):
    """What was done outside Pulumi: `before` is what the state had, and `values` what the cloud has.

    Code that isn't applied yet is in the step's `resources`.
    """

    changed: tuple[ResourceChange, ...] = ()
    deleted: tuple[ResourceChange, ...] = ()
    # Changes under `ignoreChanges`, which don't count as drift.
    ignored: tuple[ResourceChange, ...] = ()


class StepReport(Struct, frozen=True, kw_only=True):
    """The result of one step. `resources` is what was done if it was `applied`, and otherwise its plan."""

    id: str
    scope: str
    stack: str
    needs: tuple[str, ...] = ()
    status: Status
    started: float | None = None
    seconds: float = 0
    error: str | None = None
    changes: dict[str, int] = {}
    resources: tuple[ResourceChange, ...] = ()
    outputs: OutputChanges = OutputChanges()
    gates: tuple[GateResult, ...] = ()
    applied: bool = False
    # False for a step with no plan, such as a Python step that has no `diff`.
    previewed: bool = False
    # The backend that the stack is, or would be, created in.
    new_stack_in: str | None = None
    # This run created the stack in its backend, even if it then applied nothing.
    created: bool = False
    # Why it is deferred, skipped or cancelled.
    reason: str | None = None
    because: tuple[Cause, ...] = ()
    # What the apply did that its plan didn't show.
    unplanned: tuple[ResourceChange, ...] = ()
    # What its plan had, and an apply that failed didn't get done.
    unapplied: tuple[ResourceChange, ...] = ()
    drift: Drift | None = None
    notes: tuple[str, ...] = ()
    log: str | None = None
    protected: bool = False
    # It was skipped only because it has no such action.
    no_action: bool = False
    # In Pulumi Cloud: the stack's organization, and the page of its update, or else of its preview.
    organization: str | None = None
    url: str | None = None
    # False in a report of the first release, whose changes had no `options` or `changed_secrets`.
    shows_options: bool = True
    # How often its operation was tried.
    attempts: int = 1
    # In a cutover: the consumers that are applied before this step's deletes.
    deletes_after: tuple[str, ...] = ()
    # It acted on this sandbox's copy of the stack.
    sandbox: str | None = None

    @property
    def has_changes(self) -> bool:
        return bool(self.resources or self.outputs.names)

    @property
    def has_drifted(self) -> bool:
        return bool(self.drift and (self.drift.changed or self.drift.deleted))


class RevertedStep(Struct, frozen=True):
    """The apply that a stack goes back to."""

    id: str
    commit: str
    subject: str
    applied: datetime


class RevertReport(Struct, frozen=True):
    """`python_steps` were selected, or run with these stacks, and aren't undone.

    `removed` has the entries that the undone deploys added to that key. Those stacks don't come back.
    """

    steps: tuple[RevertedStep, ...] = ()
    python_steps: tuple[str, ...] = ()
    removed: tuple[str, ...] = ()


class Report(Struct, frozen=True, kw_only=True):
    schema: int = REPORT_SCHEMA
    action: Action
    ok: bool
    commit: str | None = None
    seconds: float = 0
    gates: tuple[GateResult, ...] = ()
    steps: tuple[StepReport, ...] = ()
    # A mutation that stopped after its plan.
    dry: bool = False
    interrupted: bool = False
    notes: tuple[str, ...] = ()
    # The run's id, as `history` lists it, and the reason that `--why` gave for its waivers.
    run: str | None = None
    why: str | None = None
    revert: RevertReport | None = None
    # With `--revert-on-failure`: the revert that followed this run.
    reverted: "Report | None" = None

    @property
    def deploys(self) -> bool:
        return self.action in ("deploy", "revert")

    def all_gates(self) -> Iterator[tuple[StepReport | None, GateResult]]:
        yield from ((None, gate) for gate in self.gates)
        yield from ((step, gate) for step in self.steps for gate in step.gates)

    @property
    def exit_code(self) -> ExitCode:
        if self.interrupted:
            return ExitCode.INTERRUPTED
        if any(step.status == "failed" for step in self.steps):
            return ExitCode.FAILED
        drifted = self.action == "drift" and any(step.has_drifted for step in self.steps)
        refused = any(gate.verdict == "refused" for _, gate in self.all_gates())
        return ExitCode.REFUSED if drifted or refused else ExitCode.DONE
