"""Finds where a delete would take away an object that another resource has, or is about to have."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from pulumi_pipeline.deployed.identity import CloudObject, planned_objects, recorded_objects, same_object
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.moves.hints import alias_option
from pulumi_pipeline.pulumi_cli.names import by_hand
from pulumi_pipeline.pulumi_cli.state.digest_sets import may_contain
from pulumi_pipeline.pulumi_cli.state.export import Resource
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.steps.runner import StepRun
from pulumi_pipeline.steps.states import UNAPPLIED


def doomed_objects(inventory: Inventory, stack: Stack, records: Collection[Resource]) -> list[CloudObject]:
    keys = {(each.urn, each.id, each.delete) for each in records}
    objects = recorded_objects(stack, inventory.state(stack))
    return [each for each in objects if (each.urn, each.id, each.is_old_copy) in keys]


def live_twins(
    inventory: Inventory,
    stack: Stack,
    doomed: Sequence[CloudObject],
    estate: Collection[Stack],
    plans: Mapping[str, Plan],
) -> Iterator[str]:
    """Yield a reason for each doomed object that a live record, which no plan in `plans` deletes, is too."""
    for other in estate:
        owns = inventory.summary(other).owns
        alike = [each for each in doomed if may_contain(owns, each.type) and may_contain(owns, each.id or "")]
        if not alike:
            continue
        try:
            records = recorded_objects(other, inventory.state(other))
        except PipelineError as error:
            yield f"Whether {other.id} holds {alike[0].name} too can't be told: {error.message}"
            continue
        changes = plans.get(other.id, Plan()).resources
        going = {(each.urn, each.id) for each in changes if each.destructive}
        dropped = {(each.urn, each.id) for each in changes if each.op == "forget" and each.old_copy}
        # Once a replace has made its new record, that one stays, even if it has the old one's id.
        going -= {(each.urn, each.id) for each in records if each.is_old_copy} - dropped
        for record in records:
            if record.is_old_copy or (record.urn, record.id) in going:
                continue
            for old in (each for each in alike if same_object(each, record)):
                yield (
                    f"{old.name} ({old.type}) is the same object as {record.name} in {other.id}, which would "
                    f"lose it. Only take it out of the state: {by_hand(stack, 'state', 'delete', old.urn)}"
                )


def made_again(doomed: Sequence[CloudObject], step: StepRun) -> Iterator[tuple[CloudObject, CloudObject]]:
    """Yield each doomed object that a step's plan creates under another URN, with the new resource."""
    if step.plan is None or step.state not in UNAPPLIED:
        return
    for new in planned_objects(step.id, step.plan, step.planned.recording, "create", "replace"):
        yield from ((old, new) for old in doomed if old.urn != new.urn and same_object(new, old))


def renamed_without_alias(stack: Stack, doomed: Sequence[CloudObject], step: StepRun) -> Iterator[str]:
    for old, new in made_again(doomed, step):
        yield (
            f"{new.name} would be created over {old.name} ({old.type}), which is the same object, and then "
            f"be deleted with it. If it was renamed, add this option: "
            f"{alias_option(stack.project.runtime, old.urn, new.urn)}"
        )
