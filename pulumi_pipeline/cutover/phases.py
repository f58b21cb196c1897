"""A deploy in two phases: create and update in order, then delete in reverse.

A step's deletes wait when it would take something away from under the consumers that this run moves.
"""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from pulumi_pipeline.model.errors import attempt
from pulumi_pipeline.model.property_paths import child
from pulumi_pipeline.model.redaction import SECRET
from pulumi_pipeline.model.report import ResourceChange
from pulumi_pipeline.model.values import SHOWN_UNKNOWN, Values
from pulumi_pipeline.model.wording import count, some
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Snapshot, StepRun
from pulumi_pipeline.steps.states import HAS_NO_MORE_TO_DO
from pulumi_pipeline.workspace.graph.order import in_order, reach, reverse


def may_need(step: StepRun) -> bool:
    """Whether it would need one, with its consumers in the run."""
    plan = step.plan
    if not (plan and plan.waiting_deletes and step.planned.can_hold_deletes):
        return False
    return bool(plan.output_changes.changed or plan.output_changes.removed)


def consumers_to_wait_for(step: StepRun, run: Snapshot, context: RunContext) -> tuple[str, ...]:
    doomed = [change for change in step.plan.resources if change.delete_can_wait] if step.plan else []
    if not (doomed and step.planned.can_hold_deletes):
        return ()
    moving = _moving(step, run, context)
    if not moving or taken_over(step, moving, run):
        return ()
    return tuple(sorted(moving)) if _is_the_cause(step, doomed, moving, run, context) else ()


def taken_over(step: StepRun, consumers: Iterable[str], run: Snapshot) -> list[str]:
    """What it deletes and a consumer creates under the same fixed name. The two can't both exist."""
    doomed = [change for change in step.plan.resources if change.delete_can_wait] if step.plan else []
    return [
        f"{name} creates {new.name} under the name of {old.name}"
        for name in consumers
        for new in run.steps[name].report().resources
        for old in doomed
        if new.op == "create" and new.type == old.type and _has_the_name_of(new, old)
    ]


def _has_the_name_of(new: ResourceChange, old: ResourceChange) -> bool:
    def name(values: Values) -> Any:
        return values.get("name") or child(values.get("metadata"), "name")

    is_known = isinstance(name(new.values), str) and name(new.values) not in (SHOWN_UNKNOWN, SECRET)
    has_its_id = old.id is not None and old.id in new.values.values()
    return has_its_id or (is_known and name(new.values) == name(old.before))


def _moving(step: StepRun, run: Snapshot, context: RunContext) -> dict[str, int]:
    """The steps downstream that still change, each with how many steps after this one it comes."""
    waits = run.graph.waits(run.steps)
    # A consumer that drops its reference has no edge any more, and stands on the old resources till then.
    readers = context.deployed.edges.readers_among(run.steps)
    for producer in readers.keys() & waits.keys():
        for reader in readers[producer] - reach([producer], waits.__getitem__):
            waits[reader].add(producer)
    downstream, distance = reach([step.id], reverse(waits).__getitem__), {step.id: 0}
    for name in in_order(waits):
        if name in downstream and name != step.id:
            distance[name] = 1 + max(distance.get(earlier, 0) for earlier in waits[name])
    return {name: steps for name, steps in distance.items() if steps and _still_changes(run.steps[name])}


def _still_changes(step: StepRun) -> bool:
    return step.state not in HAS_NO_MORE_TO_DO and (step.plan is None or step.plan.has_changes)


def _is_the_cause(
    step: StepRun, doomed: list[ResourceChange], moving: Collection[str], run: Snapshot, context: RunContext
) -> bool:
    assert step.plan is not None
    outputs = step.plan.output_changes
    if (
        outputs.changed
        or outputs.removed
        or any(step.id in run.graph.declared_producers(each) for each in moving)
    ):
        return True
    plans = [plan for name in moving if (plan := run.steps[name].plan)]
    left_behind = str([change.before for plan in plans for change in plan.resources])
    if any(change.old_copy or (change.id and change.id in left_behind) for change in doomed):
        return True
    # Where that can't be told, waiting does no harm.
    return attempt(lambda: context.deployed.was_left_halfway(step.id, moving)) is not False


def gaps(step: StepRun, run: Snapshot, context: RunContext) -> Iterator[str]:
    """The deletes that can't wait, and who is left without those resources."""
    plan = step.plan
    if not (plan and any(change.destructive for change in plan.resources)):
        return
    moving = _moving(step, run, context)
    if step.planned.can_hold_deletes and (clashes := taken_over(step, moving, run)):
        yield f"Its deletes can't wait, since {some(clashes)}. To keep the object, use `moved`."
    gone = [change for change in plan.resources if change.destructive and change.delete_first]
    if not gone:
        return
    without = []
    if moving and _is_the_cause(step, gone, moving, run, context):
        without = [f"{name} for {count(steps, 'step')}" for name, steps in sorted(moving.items())]
    # Under a fixed name the outputs stay as they are, and so do the consumers.
    if kept := plan.outputs_naming(gone):
        readers = sorted(run.graph.consumers(step.id) - moving.keys())
        without += [f"{name}, if it uses `{kept[0]}`, until this step has made it again" for name in readers]
    if without:
        yield (
            f"{some(change.name for change in gone)} is deleted before it is replaced, so that can't wait "
            f"for the consumers. Without it: {'; '.join(without)}."
        )


def notes(steps: Collection[StepRun]) -> Iterator[str]:
    """Before the apply, both phases. After it, what is left of the second."""
    waiting = [step for step in steps if step.deletes_after and step.state == "planned"]
    if waiting:
        moved = {name for step in waiting for name in (step.id, *step.deletes_after)}
        yield f"Cutover, phase 1 of 2: create and update {some((s.id for s in steps if s.id in moved), 10)}."
        yield f"Cutover, phase 2 of 2: then delete from {_deletes_of(reversed(waiting))}."
    if left := [step for step in steps if step.applied and step.applied.holds_deletes]:
        yield f"Still to be deleted: {_deletes_of(left)}. These steps stay pending until then."


def _deletes_of(steps: Iterable[StepRun]) -> str:
    return some((f"{step.id} ({some(step.plan.waiting_deletes if step.plan else ())})" for step in steps), 10)
