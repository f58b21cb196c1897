"""Finds drift that a refresh has written into the state, where the cloud differs only from the code."""

from msgspec.structs import replace

from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import Drift, ResourceChange


def with_recorded_drift(deployed: Deployed, stack: Stack, plan: Plan) -> tuple[Plan, tuple[str, ...]]:
    """Count as drift what an unchanged program would undo after a refresh. Return the plan, and any note."""
    if not (plan.resources and deployed.inventory.history(stack).refresh_since_apply()):
        return plan, ()
    if not _is_as_applied(deployed, stack):
        return plan, ("A refresh has changed its state, so some of what isn't applied yet may be drift.",)
    drift = plan.drift or Drift()
    known = {change.urn for change in (*drift.changed, *drift.deleted)}
    certain = [change for change in plan.resources if not change.possible and change.urn not in known]
    changed = [_undone(change) for change in certain if change.op in ("update", "replace")]
    deleted = [
        ResourceChange("delete", change.urn, change.type, change.name)
        for change in certain
        if change.op == "create"
    ]
    drift = replace(drift, changed=(*drift.changed, *changed), deleted=(*drift.deleted, *deleted))
    return Plan(drift=drift) if changed or deleted else plan, ()


def _is_as_applied(deployed: Deployed, stack: Stack) -> bool:
    """Tell whether a stack's files and producers are as they were at its last apply.

    Producers are compared by the time of their updates, since a refresh rereads the stack's references.
    """
    inventory, pipeline = deployed.inventory, deployed.pipeline
    applied = inventory.history(stack).last_change()
    if (
        not (applied and applied.succeeded and pipeline.git)
        or deployed.files.files_changed(stack) is not False
    ):
        return False
    producers = (pipeline.producer_of(stack, name) for name in inventory.summary(stack).references)
    updates = (inventory.history(pipeline.stacks[step]).last_change() for step in producers if step)
    return not any(update and update.time > applied.time for update in updates)


def _undone(repair: ResourceChange) -> ResourceChange:
    """Turn the change that would repair some drift into that drift."""
    return ResourceChange(
        "update",
        repair.urn,
        repair.type,
        repair.name,
        repair.properties,
        values=repair.before,
        before=repair.values,
        id=repair.id,
        changed_secrets=repair.changed_secrets,
    )
