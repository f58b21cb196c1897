"""Says which steps of a run wait for an earlier wave to bake, and describes the waves for the plan."""

from collections.abc import Collection, Iterator
from typing import NamedTuple

from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.model.durations import format_duration
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.history import Update
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.wording import command, some
from pulumi_pipeline.rollout.deletes import BAKE_GATE
from pulumi_pipeline.rollout.standing import (
    Standing,
    demands_on,
    has_taken_effect,
    standing,
    standing_of_version,
)
from pulumi_pipeline.rollout.versions import last_of_same_version
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Snapshot, StepRun
from pulumi_pipeline.steps.states import WENT_WRONG
from pulumi_pipeline.workspace.config.declared import all_before, goes_first
from pulumi_pipeline.workspace.graph.order import in_order, reach

TO_GO_ON = "To go on after the wait, by hand or on a schedule, run"
_MOST_STEPS_NAMED = 6


class Trial(NamedTuple):
    """How far a stack of an earlier wave has got with the program that the work tree has."""

    step: str
    standing: Standing
    # Whether the stack still runs that program. If not, its standing can no longer improve.
    is_running: bool

    @property
    def only_needs_time(self) -> bool:
        return self.is_running and self.standing.is_checked


def unproven_trial(deployed: Deployed, stack: Stack) -> Trial | None:
    """Return the stack's trial of the present program, if it has applied that and isn't proven on it."""
    config = deployed.pipeline.config
    if not demands_on(config, stack):
        return None
    program = deployed.files.digests(stack).program

    def has_program(update: Update) -> bool:
        applied = deployed.files.applied_digests(stack, update) if has_taken_effect(update) else None
        return applied is not None and applied.program == program and not update.targeted

    found = standing_of_version(config, deployed.inventory, stack, has_program)
    return Trial(stack.id, *found) if found and not found[0].is_proven else None


def trials_before(deployed: Deployed, step: str) -> list[Trial]:
    """Return the unproven trials of all earlier waves, as the nearest may have nothing to change."""
    stacks = deployed.pipeline.stacks_among(sorted(all_before(deployed.pipeline.config, step)))
    return [trial for stack in stacks if (trial := unproven_trial(deployed, stack))]


def bakes_before(context: RunContext, step: StepRun, run: Snapshot) -> list[str]:
    """Describe each bake that must end before this stack is applied. It waits only if it would change."""
    if context.request.revert or context.request.in_sandbox or step.id not in context.pipeline.stacks:
        return []
    earlier = sorted(all_before(context.pipeline.config, step.id) & run.steps.keys())
    found = [
        f"{trial.step}, which {trial.standing.lack}"
        for trial in trials_before(context.deployed, step.id)
        if trial.only_needs_time
    ]
    found += [f"{name}, which goes first" for name in earlier if run.steps[name].state == "waiting"]
    last = last_of_same_version(context, step) if found else None
    stays = last and last.digests == step.planned.basis.files and step.plan and not step.plan.waiting_deletes
    return [] if stays else found


def waiting_producers(step: StepRun, run: Snapshot) -> list[str]:
    above = reach([step.id], run.graph.producers) & run.steps.keys() - {step.id}
    return sorted(name for name in above if run.steps[name].state == "waiting")


def why_waiting(context: RunContext, step: StepRun, run: Snapshot) -> str | None:
    """Say why a step whose turn has come is left for later, if it is."""
    if context.request.action != "deploy" or not context.pipeline.config.promotion:
        return None
    if BAKE_GATE not in context.request.allow and (bakes := bakes_before(context, step, run)):
        return f"It waits for {'; and for '.join(bakes)}."
    producers = waiting_producers(step, run)
    return f"It needs {some(producers)}, which a bake holds back." if producers else None


def what_it_waits_for(deployed: Deployed, stack: Stack) -> list[str]:
    """For `status`: describe the stacks that this one's next deploy, or its deletes, wait for."""
    pipeline, inventory, files = deployed.pipeline, deployed.inventory, deployed.files
    last = inventory.history(stack).last_change() if inventory.summary(stack).exists else None
    found: dict[str, str] = {}
    if last and last.is_mid_cutover and last.run:
        for other in pipeline.stacks_among(last.run.awaited.splitlines()):
            found[other.id] = standing(pipeline.config, inventory, other).lack
    earlier = pipeline.stacks_among(sorted(all_before(pipeline.config, stack.id)))
    if earlier and not (
        last
        and files.applied_digests(stack, last) == files.digests(stack)
        and not deployed.edges.behind(stack)
    ):
        for other in earlier:
            if trial := unproven_trial(deployed, other):
                found[other.id] = (
                    trial.standing.lack if trial.is_running else "has left this program unproven"
                )
            elif other.id in goes_first(pipeline.config, stack.id) and not files.has_applied_program(other):
                found[other.id] = "has not applied this program"
    return [f"{step}, which {lack}" for step, lack in found.items() if lack]


def notes(context: RunContext, steps: Collection[StepRun]) -> Iterator[str]:
    """Describe the waves before the apply, and after it what waits until when."""
    pipeline = context.pipeline
    if context.request.action not in ("diff", "deploy"):
        return
    stacks = pipeline.stacks_among(step.id for step in steps if step.is_active)
    if not any(step.applied or step.state == "waiting" for step in steps):
        if any(step.state == "planned" for step in steps):
            yield from _waves(context, stacks)
        return
    is_waiting = any(
        step.state == "waiting" or (step.state == "awaiting" and step.ruling.unproven) for step in steps
    )
    for stack in pipeline.stacks_among(step.id for step in steps if step.state in ("done", "awaiting")):
        found = attempt(lambda: standing(pipeline.config, context.deployed.inventory, stack))  # noqa: B023
        if not isinstance(found, PipelineError) and found.bakes_until and not context.request.revert:
            is_waiting = True
            yield f"{stack.id} {found.lack}."
    is_real_deploy = not (context.request.revert or context.request.in_sandbox)
    if is_waiting and is_real_deploy and all(step.state not in WENT_WRONG for step in steps):
        yield f"{TO_GO_ON}{_how_to_go_on(context, steps)}"


def _how_to_go_on(context: RunContext, steps: Collection[StepRun]) -> str:
    """Give the command that goes on. It names the awaited stacks too, or their checks wouldn't be run."""
    request, pipeline = context.request, context.pipeline
    names = {name for step in steps for name in (step.id, *step.ruling.waits_for)}
    names |= {
        name for step in steps for name in all_before(pipeline.config, step.id)
    } & pipeline.stacks.keys()
    if request.selection.all and not (request.approved or request.selection.scope):
        return f": {command('deploy', (), '--pending')}"
    if request.approved or request.selection.pending or len(names) > _MOST_STEPS_NAMED:
        return " the same command."
    return f": {command('deploy', sorted(names), '--pending')}"


def _waves(context: RunContext, stacks: list[Stack]) -> Iterator[str]:
    config, request = context.pipeline.config, context.request
    has_order = not (request.revert or request.in_sandbox)
    names = {stack.id for stack in stacks}
    before = {name: all_before(config, name) & names if has_order else set() for name in names}
    number: dict[str, int] = {}
    for name in in_order(before):
        number[name] = 1 + max((number[each] for each in before[name]), default=0)
    last = max(number.values(), default=0)
    demands = {stack.id: demands_on(config, stack) for stack in stacks}
    if last < 3 and not any(each.verify or (each.bake and has_order) for each in demands.values()):
        return
    for wave, members in sorted(grouped((number[name], name) for name in sorted(names)).items()):
        parts = []
        for demand, alike in grouped((demands[name], name) for name in members).items():
            then = [f"verify with `{demand.verify}`"] if demand.verify else []
            if demand.bake and has_order:
                then.append(f"bake for {format_duration(demand.bake)}")
                then += ["verify again"] if demand.verify else []
            if then or last > 1:
                parts.append(f"{some(alike, 10)}{': ' if then else ''}{', then '.join(then)}")
        yield f"{f'Wave {wave} of {last}: ' if last > 1 else ''}{'; '.join(parts)}."
