"""`--wait`: sits out the next bake, and says which steps of the run go on after it."""

from collections.abc import Iterator
from datetime import datetime

from pulumi_pipeline.model.errors import attempt
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.rollout import clock
from pulumi_pipeline.rollout.deletes import BAKE_GATE
from pulumi_pipeline.rollout.standing import Standing, demands_on, standing
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Result, Snapshot
from pulumi_pipeline.workspace.config.declared import all_before


class Waiter:
    """One run's waits. It sits out each bake once, so the run ends whatever the checks then say."""

    def __init__(self, context: RunContext) -> None:
        self._context = context
        self._sat_out: set[tuple[str, datetime]] = set()

    def sit_out(self, run: Snapshot) -> dict[str, Result] | None:
        """Wait for the next bake to end, and return the steps to take up again. None ends the run."""
        context = self._context
        if not context.request.wait or BAKE_GATE in context.request.allow:
            return None
        bakes = set(self._bakes(run)) - self._sat_out
        if not bakes:
            return None
        until = min(moment for _, moment in bakes)
        for step, moment in sorted(bakes):
            if moment == until and clock.now() < until:
                context.listener.say(step, f"Waiting for its bake to end, at {clock.shown(until)}.")
        clock.sleep_until(until, context.interrupt)
        if context.interrupt.requested:
            return None
        ended = {(step, moment) for step, moment in bakes if moment <= clock.now()}
        self._sat_out |= ended
        for stack in context.pipeline.stacks.values():
            context.deployed.inventory.forget(stack)
        checked = {
            step: Result("applied")
            for step, _ in ended
            if step in run.steps and run.steps[step].state in ("done", "awaiting")
        }
        return checked | {
            step.id: Result("planned" if step.plan else "deferred")
            for step in run.steps.values()
            if step.state == "waiting"
        }

    def _bakes(self, run: Snapshot) -> Iterator[tuple[str, datetime]]:
        """Yield the bakes worth waiting for. One that needs a second check must be of a selected stack."""
        pipeline = self._context.pipeline
        ours = {step.id for step in run.steps.values() if step.state in ("done", "awaiting")}
        awaited = {
            name
            for step in run.steps.values()
            if step.state in ("waiting", "awaiting")
            for name in (*all_before(pipeline.config, step.id), *step.ruling.waits_for)
        }
        for stack in pipeline.stacks_among(ours | awaited):
            if stack.id in ours or not demands_on(pipeline.config, stack).verify:
                found = self._standing(stack)
                if found and found.bakes_until:
                    yield stack.id, found.bakes_until

    def _standing(self, stack: Stack) -> Standing | None:
        context = self._context
        found = attempt(lambda: standing(context.pipeline.config, context.deployed.inventory, stack))
        return found if isinstance(found, Standing) else None
