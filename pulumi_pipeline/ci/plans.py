"""The plan that one job keeps as an artifact and a later job applies."""

import hashlib
import json
from collections.abc import Collection, Sequence
from functools import reduce
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.gates.approved import steps_left_out
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.report import OutputChanges, Report, StepReport
from pulumi_pipeline.workspace.graph.order import reach


class KeptPlan(Struct, frozen=True, kw_only=True):
    """A plan and what it was made for. It is stored in artifacts, so only add fields."""

    version: Literal[1] = 1
    # The pull request's own commit, or the default branch's for a plan that was made there.
    commit: str
    pull_requests: tuple[int, ...] = ()
    # For each file that sets the gates and that the pull request changes, a digest of that change.
    gate_edits: dict[str, str] = {}
    # Who started the job that applied this plan by its id. Empty until then.
    approvers: tuple[str, ...] = ()
    report: Report

    def encode(self) -> bytes:
        return json.dumps(msgspec.to_builtins(self), indent=2).encode() + b"\n"


def decode(content: bytes) -> KeptPlan:
    try:
        return msgspec.convert(json.loads(content), KeptPlan)
    except (ValueError, RecursionError, msgspec.ValidationError) as error:
        raise PipelineError(
            f"The kept plan can't be read: {error}.", "It may be of a newer release."
        ) from None


def plan_id(run: str, content: bytes) -> str:
    """Name a plan by its run and its content, because running the job again replaces the file."""
    return f"{run}-{hashlib.sha256(content).hexdigest()[:12]}"


def narrowed(report: Report, steps: Collection[str]) -> Report:
    return replace(report, steps=tuple(step for step in report.steps if step.id in steps))


def to_apply(report: Report) -> set[str]:
    """Return the steps that the plan runs for certain. The others run only if a producer gives cause."""
    return {step.id for step in report.steps} - steps_left_out(report)


def unseen(report: Report) -> set[str]:
    """Return the steps that can't be previewed until their producers are applied, with their consumers."""
    consumers = grouped((producer, step.id) for step in report.steps for producer in step.needs)
    deferred = [step.id for step in report.steps if step.status == "deferred"]
    return reach(deferred, lambda step: consumers.get(step, ()))


def combined(reports: Sequence[Report]) -> Report:
    """Make one plan that allows each change that any of these allows. They are given oldest first."""
    every = grouped((step.id, step) for report in reports for step in report.steps)
    running = grouped(
        (step.id, step) for report in reports for step in narrowed(report, to_apply(report)).steps
    )
    steps = (reduce(_both, running[name]) if name in running else each[-1] for name, each in every.items())
    return replace(reports[-1], steps=tuple(steps))


def _both(older: StepReport, newer: StepReport) -> StepReport:
    old, new = older.outputs, newer.outputs
    outputs = OutputChanges(
        added=tuple({*old.added, *new.added}),
        changed=tuple({*old.changed, *new.changed}),
        removed=tuple({*old.removed, *new.removed}),
        values=old.values | new.values,
    )
    return replace(
        newer,
        resources=(*(each for each in older.resources if each not in newer.resources), *newer.resources),
        outputs=outputs,
        new_stack_in=newer.new_stack_in or older.new_stack_in,
    )
