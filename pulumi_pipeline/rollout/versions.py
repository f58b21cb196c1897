"""Tells whether a plan would give a stack a new version, which must be checked and baked from the start."""

import hashlib
from itertools import takewhile

from pulumi_pipeline.model.history import Update
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import ResourceChange
from pulumi_pipeline.rollout.standing import has_taken_effect
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import StepRun

_LEAVING = ("delete", "forget")


def only_deletes(plan: Plan) -> bool:
    return all(change.op in _LEAVING for change in plan.resources)


def perpetual_changes(settled: Plan) -> set[str]:
    """Return a digest of each change that a preview still shows right after an apply.

    Every later plan has these too. If they made a new version, the stack would never finish a bake.
    """
    restless = (each for each in settled.resources if each.op == "update" or each.possible)
    return {*map(_digest_of, restless), *map(_digest, settled.output_changes.changed)}


def known_perpetual(context: RunContext, step: StepRun) -> set[str]:
    """Return the perpetual changes that are on record for the step's present files."""
    history = context.deployed.inventory.history(context.pipeline.stacks[step.id])
    alike = takewhile(lambda update: update.digests == step.planned.basis.files, history.changes())
    return set(next((update.passed.perpetual for update in alike if update.passed), "").split())


def last_of_same_version(context: RunContext, step: StepRun) -> Update | None:
    """Return the stack's last update, if the step's plan does no more than finish that update's deletes."""
    stack, plan, inventory = context.pipeline.stacks[step.id], step.plan, context.deployed.inventory
    if plan is None or (step.applied and step.applied.plan.has_changes and not step.applied.delays_deletes):
        return None
    last = inventory.history(stack).last_change()
    if last is None or not has_taken_effect(last):
        return None
    if inventory.summary(stack).unfinished or inventory.has_unrecorded_write(stack):
        return None
    perpetual, outputs = known_perpetual(context, step), plan.output_changes
    is_finishing = (
        last.result != "succeeded"
        and last.digests == step.planned.basis.files
        and (bool(context.request.targets) or not last.targeted)
    )
    resources_stay = all(
        (each.old_copy or is_finishing) if each.op in _LEAVING else _digest_of(each) in perpetual
        for each in plan.resources
    )
    # Between the phases of a cutover, an output that is being removed is null.
    outputs_stay = all(
        name in outputs.possible
        or _digest(name) in perpetual
        or (name in outputs.removed and plan.old_outputs[name] is None)
        for name in outputs.names
    )
    return last if resources_stay and outputs_stay else None


def _digest_of(change: ResourceChange) -> str:
    return _digest(change.op, change.urn, *sorted(change.properties))


def _digest(*texts: str) -> str:
    return hashlib.sha256(repr(texts).encode()).hexdigest()[:8]
