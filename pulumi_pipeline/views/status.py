"""Where each step stands: its last result, what has moved since, and any hold."""

from collections.abc import Sequence
from datetime import datetime
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.history import Update
from pulumi_pipeline.model.ids import scope_of, stack_of
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.cli import check_login, find_pulumi
from pulumi_pipeline.pulumi_cli.state.export import Summary
from pulumi_pipeline.repository.holds import Hold
from pulumi_pipeline.revert.holds import holds_in_force
from pulumi_pipeline.rollout.standing import standing
from pulumi_pipeline.rollout.waves import what_it_waits_for
from pulumi_pipeline.sandboxes.search import Sandbox, find_sandboxes
from pulumi_pipeline.system.parallel import parallel_map
from pulumi_pipeline.workspace.discovery.estate import Estate

Result = Literal[
    "deployed", "destroyed", "failed", "running", "unfinished", "never applied", "not recorded", "unknown"
]


class StepStatus(Struct, frozen=True, kw_only=True):
    """None in `files_changed` or `behind` means that it doesn't apply, or can't be told."""

    id: str
    scope: str
    stack: str
    result: Result
    # These describe the last update or destroy. `author` is the commit's.
    kind: str | None = None
    time: datetime | None = None
    commit: str | None = None
    author: str | None = None
    branch: str | None = None
    deployer: str | None = None
    dirty: bool = False
    targeted: bool = False
    files_changed: bool | None = None
    behind: tuple[str, ...] | None = None
    # When a refresh changed its state, if no deploy has followed.
    refreshed: datetime | None = None
    # What an unfinished cutover has still to delete.
    to_delete: str | None = None
    # The stacks that those deletes wait for, and that are no steps here.
    deletes_wait_for: tuple[str, ...] = ()
    # Each reason for `deploy --pending` to take it.
    pending: tuple[str, ...] = ()
    # What its version lacks of its check and its bake, and when that bake ends.
    unproven: str | None = None
    bakes_until: datetime | None = None
    # The checks and bakes of other stacks that its next deploy, or its deletes, wait for.
    waits_for: tuple[str, ...] = ()
    hold: Hold | None = None
    error: str | None = None


class SandboxStatus(Struct, frozen=True):
    name: str
    # The ids of the stacks that it has a copy of.
    steps: tuple[str, ...]
    who: str
    created: datetime | None
    until: datetime | None
    expired: bool


class Status(Struct, frozen=True, kw_only=True):
    """The JSON of `status`: only add to it. `ok` says that everything could be read."""

    schema: int = 1
    steps: tuple[StepStatus, ...]
    ok: bool
    holds_error: str | None = None
    notes: tuple[str, ...] = ()
    sandboxes: tuple[SandboxStatus, ...] = ()


def read_status(deployed: Deployed, steps: Sequence[str], notes: Sequence[str] = ()) -> Status:
    pipeline = deployed.pipeline
    stacks = pipeline.stacks_among(steps)
    for stack in stacks:
        check_login(stack)
    if stacks:
        find_pulumi(stacks[0])
    deployed.inventory.load(stacks)
    # A Python step leaves no history.
    rows = {step: _row(step, "not recorded") for step in steps}
    for stack, row in zip(stacks, parallel_map(lambda each: _read(deployed, each), stacks), strict=True):
        if isinstance(row, PipelineError):
            row = replace(_row(stack.id, "unknown"), error=redact(str(row)))
        rows[stack.id] = row
    holds = attempt(lambda: holds_in_force(deployed, steps))
    holds_error = redact(holds.message) if isinstance(holds, PipelineError) else None
    held = holds if isinstance(holds, dict) else {}
    return Status(
        steps=tuple(replace(row, hold=held.get(row.id)) for row in rows.values()),
        ok=not (holds_error or any(row.error for row in rows.values())),
        holds_error=holds_error,
        notes=tuple(notes),
    )


def with_sandboxes(status: Status, estate: Estate) -> Status:
    found = attempt(lambda: find_sandboxes(estate))
    if isinstance(found, PipelineError):
        return replace(status, notes=(*status.notes, found.message))
    return replace(status, sandboxes=tuple(map(_sandbox_row, found)))


def _sandbox_row(sandbox: Sandbox) -> SandboxStatus:
    steps = tuple(sorted(stack.id for stack in sandbox.copies))
    return SandboxStatus(sandbox.name, steps, sandbox.who, sandbox.created, sandbox.until, sandbox.expired)


def _row(step: str, result: Result) -> StepStatus:
    return StepStatus(id=step, scope=scope_of(step), stack=stack_of(step), result=result)


def _read(deployed: Deployed, stack: Stack) -> StepStatus:
    summary = deployed.inventory.summary(stack)
    last = deployed.inventory.history(stack).last_change() if summary.exists else None
    is_cut_short = bool(summary.unfinished or summary.moved_in) or (
        last is not None and deployed.inventory.has_unrecorded_write(stack)
    )
    row = _row(stack.id, _result(last, summary, is_cut_short))
    if summary.old_copies:
        row = replace(row, to_delete=some(f"the old {name}" for name in summary.old_copies))
    if last:
        row = replace(
            row,
            kind=last.kind,
            time=last.time,
            commit=last.commit or None,
            author=last.author or None,
            branch=last.branch or None,
            deployer=last.deployer or None,
            dirty=last.dirty,
            targeted=last.targeted,
            to_delete=last.cutover if last.is_mid_cutover and not is_cut_short else row.to_delete,
        )
    if last and last.run and row.to_delete:
        awaited = last.run.awaited.splitlines()
        row = replace(
            row, deletes_wait_for=tuple(each for each in awaited if each not in deployed.pipeline.index.steps)
        )
    if row.result == "destroyed":
        return row
    row = _with_roll_out(deployed, stack, row)
    if row.result == "never applied":
        return row
    changed = attempt(lambda: deployed.files.files_changed(stack) if deployed.pipeline.git else None)
    behind = attempt(lambda: deployed.edges.behind(stack))
    refresh = deployed.inventory.history(stack).refresh_since_apply()
    pending = attempt(lambda: deployed.why_pending(stack) if deployed.pipeline.git else [])
    errors = [
        f"Whether {what} can't be told: {found}"
        for what, found in (("its files changed", changed), ("it is behind a producer", behind))
        if isinstance(found, PipelineError)
    ]
    return replace(
        row,
        files_changed=None if isinstance(changed, PipelineError) else changed,
        behind=None if isinstance(behind, PipelineError) else tuple(behind),
        pending=() if isinstance(pending, PipelineError) else tuple(pending),
        refreshed=refresh.time if refresh else None,
        error=redact("\n".join(errors)) or None,
    )


def _with_roll_out(deployed: Deployed, stack: Stack, row: StepStatus) -> StepStatus:
    own = standing(deployed.pipeline.config, deployed.inventory, stack)
    waits = attempt(lambda: what_it_waits_for(deployed, stack) if deployed.pipeline.git else [])
    if isinstance(waits, PipelineError):
        waits = [redact(f"a stack that can't be read: {waits.message}")]
    return replace(row, unproven=own.lack or None, bakes_until=own.bakes_until, waits_for=tuple(waits))


def _result(last: Update | None, summary: Summary, is_cut_short: bool) -> Result:
    if last and last.result == "in-progress":
        return "running"
    # A self-managed backend writes history when an update ends, so one that was killed left none.
    if is_cut_short:
        return "unfinished"
    if last is None:
        return "not recorded" if summary.resources else "never applied"
    if last.result != "succeeded":
        return "unfinished" if last.is_mid_cutover else "failed"
    if last.unsettled or last.cut_short or last.unchecked:
        return "unfinished"
    return "destroyed" if last.kind == "destroy" and not last.targeted else "deployed"
