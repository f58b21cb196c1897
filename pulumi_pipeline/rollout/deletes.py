"""Says which checks and bakes a stack's deletes wait for. `cutover/rule.py` asks it.

The old resources are the way back. So they stand until the stack itself is proven on the new ones, and so is
every stack downstream that they may have reached.
"""

from collections.abc import Collection, Iterable, Iterator, Sequence

from pulumi_pipeline.cutover.loss import Loss
from pulumi_pipeline.cutover.phases import why_waiting
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.rollout.standing import Unproven, demands_on, standing
from pulumi_pipeline.rollout.versions import last_of_same_version
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Snapshot, StepRun
from pulumi_pipeline.system.parallel import parallel_map
from pulumi_pipeline.workspace.config.declared import all_before
from pulumi_pipeline.workspace.graph.order import reach
from pulumi_pipeline.workspace.pipeline import Pipeline

CHECK_GATE = "verified"
BAKE_GATE = "promotion"


def own(context: RunContext, step: StepRun) -> list[Unproven]:
    """Return what the stack itself will lack once its plan is applied. Ask before the `up` begins."""
    config, stack = context.pipeline.config, context.pipeline.stacks[step.id]
    demands, kept = demands_on(config, stack), list(_kept_by_a_revert(context, step))
    if not demands:
        return kept
    if last_of_same_version(context, step) and standing(config, context.deployed.inventory, stack).is_checked:
        return [*kept, *as_deployed(context, [step.id], step.id)]
    bakes = demands.bake and _waits_for_bakes(context, step.id)
    # A waived check is still run, and the waiver is only used if it fails. So no gate lifts that wait.
    check = [Unproven(step.id, "has not passed its check", "")] if demands.verify else []
    return [*kept, *check, *([Unproven(step.id, "has not baked", BAKE_GATE)] if bakes else [])]


def _kept_by_a_revert(context: RunContext, step: StepRun) -> Iterator[Unproven]:
    """Delay the deletes of `--revert-on-failure` if they take an object that the failed run didn't make."""
    revert, changes = context.request.revert, step.plan.resources if step.plan else ()
    stood = revert.stood.get(step.id, ()) if revert else ()
    if names := [
        each.name
        for each in changes
        if each.delete_can_wait and each.op == "delete" and (each.urn, each.id) in stood
    ]:
        yield Unproven(step.id, f"would delete what the failed run didn't make ({some(names)})", "")


def _waits_for_bakes(context: RunContext, step: str) -> bool:
    """Tell whether a step's deletes wait for bakes.

    A revert's don't, unless it goes back to a release whose own old objects were still waiting.
    """
    return context.request.revert is None or step in context.request.revert.mid_cutover


def untried(context: RunContext, step: StepRun, run: Snapshot | None = None) -> Iterator[Unproven]:
    """Keep a resource that the program has dropped until each earlier wave has deleted its own.

    It stood during that wave's bake, so only the check after its delete shows whether it was needed.
    Without `run`, only the waves that the step's last ruling waited for are asked, and only their histories.
    """
    pipeline, request, changes = context.pipeline, context.request, step.plan.resources if step.plan else ()
    has_dropped = any(each.op == "delete" and each.delete_can_wait and not each.old_copy for each in changes)
    if request.revert or request.in_sandbox or not has_dropped:
        return
    # The deletes of one that this stack reads may wait for this one's.
    earlier = all_before(pipeline.config, step.id) - (reach([step.id], run.graph.producers) if run else set())
    for stack in pipeline.stacks_among(sorted(earlier)):
        found = Unproven(step.id, f"follows {stack.id}, where they have still to be tried", BAKE_GATE)
        is_asked = demands_on(pipeline.config, stack).verify if run else found in step.ruling.unproven
        if is_asked and _has_deletes_left(context, stack, run):
            yield found


def _has_deletes_left(context: RunContext, stack: Stack, run: Snapshot | None) -> bool:
    other = run.steps.get(stack.id) if run else None
    if other and other.is_active and other.state != "done" and other.plan and other.plan.waiting_deletes:
        return True
    last = attempt(context.deployed.inventory.history(stack).last_change)
    return isinstance(last, PipelineError) or bool(last and last.result != "succeeded")


def still_to_check(context: RunContext, step: str, run: Snapshot) -> set[str]:
    """Return the stacks downstream that the run has still to apply, and that have a check or a bake.

    No state shows every use, such as a host name that a program builds. A check may, so each one counts.
    """
    pipeline = context.pipeline
    later = (reach([step], run.graph.consumers) & run.steps.keys()) - {step}
    return {
        stack.id
        for stack in pipeline.stacks_among(later)
        if run.steps[stack.id].is_active
        and run.steps[stack.id].state != "done"
        and demands_on(pipeline.config, stack)
        and _counts(pipeline, step, stack.id)
    }


def _counts(pipeline: Pipeline, producer: str, consumer: str) -> bool:
    """Tell whether a producer waits for this consumer. A real stack never waits for a personal one."""
    return pipeline.is_personal(producer) or not pipeline.is_personal(consumer)


def downstream(context: RunContext, loss: Loss, users: Iterable[str]) -> list[Unproven]:
    """Return the unproven stacks among those that use the objects, have used them, or read one that has."""
    producer, pipeline = loss.stack, context.pipeline
    if not has_any_demands(pipeline):
        return []
    inventory = context.deployed.inventory
    starts = {*users, *loss.awaited} - {producer.id}
    last = inventory.history(producer).last_change()
    # The first phase of a cutover has recorded who it waited for. After any other stop, it may be any reader.
    is_on_record = last is not None and last.is_mid_cutover and not inventory.has_unrecorded_write(producer)
    if loss.exports.suspect or (loss.was_exported_before and not is_on_record):
        starts.add(producer.id)
    reached = _reached(context, starts) - {producer.id}
    counted = {each for each in reached if _counts(pipeline, producer.id, each)}
    # One that was waited for and never applied is still proven, but only on the old objects.
    behind = [
        Unproven(stack.id, "has not been checked on the new outputs", CHECK_GATE)
        for stack in pipeline.stacks_among(sorted(counted & loss.awaited))
        if demands_on(pipeline.config, stack) and _is_behind(context, stack, producer.id)
    ]
    return [*as_deployed(context, counted, producer.id), *behind]


def has_any_demands(pipeline: Pipeline) -> bool:
    return any(each.verify or each.bake for each in pipeline.config.settings.values())


def _reached(context: RunContext, starts: Collection[str]) -> set[str]:
    """Return these stacks, and those that read them or lately did, directly or through others."""
    readers, former = context.readers().by_producer, _former_readers(context) if starts else {}
    return reach(starts, lambda step: (*readers.get(step, ()), *former.get(step, ())))


def _is_behind(context: RunContext, stack: Stack, producer: str) -> bool:
    return attempt(lambda: producer in context.deployed.edges.behind(stack)) is not False


def _former_readers(context: RunContext) -> dict[str, list[str]]:
    """Return, by producer, the stacks whose last update says that they have lately stopped reading it."""
    inventory = context.deployed.inventory
    # One with no check of its own may have passed the ids on to one that has.
    stacks = context.pipeline.stacks_among(stack.id for stack in context.readers().readable)
    lasts = parallel_map(lambda stack: inventory.history(stack).last_change(), stacks)
    pairs = []
    for stack, last in zip(stacks, lasts, strict=True):
        if isinstance(last, PipelineError):
            pairs += [(producer, stack.id) for producer in context.pipeline.stacks]
        elif last and last.run:
            pairs += [(producer, stack.id) for producer in last.run.left.splitlines()]
    return grouped(pairs)


def as_deployed(context: RunContext, steps: Iterable[str], deleter: str) -> Iterator[Unproven]:
    """Yield what these steps lack now, that `deleter` waits for. A record that can't be read is no pass."""
    pipeline, bakes = context.pipeline, _waits_for_bakes(context, deleter)
    for stack in pipeline.stacks_among(sorted(steps)):
        found = attempt(lambda: standing(pipeline.config, context.deployed.inventory, stack))  # noqa: B023
        if isinstance(found, PipelineError):
            yield Unproven(stack.id, f"can't be read: {found.message.rstrip('.')}", CHECK_GATE)
        elif not found.is_checked:
            yield Unproven(stack.id, found.lack, CHECK_GATE)
            if demands_on(pipeline.config, stack).bake and bakes:
                yield Unproven(stack.id, "has not baked", BAKE_GATE)
        elif bakes and not found.is_proven:
            yield Unproven(stack.id, found.lack, BAKE_GATE)


def still_unproven(context: RunContext, step: StepRun) -> list[Unproven]:
    """Return what an applied step's deletes are known to wait for, which takes no new plan to tell.

    It must cover each reason that a new plan would give, or the step would be planned again and again.
    """
    steps = {step.id, *step.ruling.waits_for} if step.id in context.pipeline.stacks else set()
    if context.pipeline.is_removed(step.id) and has_any_demands(context.pipeline):
        # The stacks that used it no longer read it once they are applied, so no state shows them.
        steps = {each for each in _reached(context, steps) if _counts(context.pipeline, step.id, each)}
    found = (
        *as_deployed(context, steps, step.id),
        *_kept_by_a_revert(context, step),
        *untried(context, step),
    )
    return [each for each in found if each.gate not in context.request.allow]


def why_delayed(consumers: Collection[str], unproven: Sequence[Unproven]) -> str:
    """Say what a step's deletes wait for, with the first thing that each unproven stack lacks."""
    lacks = {each.step: f"{each.step}, which {each.lack}" for each in reversed(unproven)}
    if not lacks:
        return why_waiting(consumers)
    others = some(name for name in consumers if name not in lacks)
    return f"Its deletes wait for {'; and for '.join(filter(None, [others, *sorted(lacks.values())[:5]]))}."
