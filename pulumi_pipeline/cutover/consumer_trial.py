"""Finds out which of a producer's outputs a deployed consumer depends on, by previewing it with others.

State shows an id that a program passed on as it was. Only a preview shows one that it changed on the way.
"""

from collections.abc import Callable, Mapping
from uuid import uuid4

from msgspec.structs import replace

from pulumi_pipeline.cutover.users import Trial
from pulumi_pipeline.model.errors import PipelineError, StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import OutputPatch, Plan
from pulumi_pipeline.model.values import UNKNOWN, same
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Snapshot, StepRun
from pulumi_pipeline.steps.stack.forecast import differ
from pulumi_pipeline.steps.stack.previews import Previewer
from pulumi_pipeline.steps.stack.unknowns import with_placeholders
from pulumi_pipeline.system.debug_log import ignoring
from pulumi_pipeline.system.process import Clock

_MOST_TRIED_SINGLY = 5


def trial_for(context: RunContext, producer: StepRun, run: Snapshot, *, can_wait: bool) -> Trial:
    """Return the trial for a producer's deletes. For a consumer in the run, its plan may answer.

    Any change in that plan is reason enough to wait, but not to refuse deletes that can't wait.
    """
    deployed = context.deployed

    def depends_on(stack: Stack, suspects: Mapping[str, tuple[str, ...]]) -> bool | None:
        if stack.id not in context.pipeline.stacks:
            return None  # We never run the program of a stack that is no step.
        step = run.steps.get(stack.id)
        if step and step.state in ("planned", "deferred"):
            is_empty = step.plan is not None and not step.plan.has_changes
            if can_wait and not is_empty:
                return True
            # An empty plan clears it only if that plan was made without each of those outputs.
            served = step.planned.basis.patches
            if is_empty and all(
                set(outputs) <= {*served.get(name, OutputPatch()).names} for name, outputs in suspects.items()
            ):
                return False
        with ignoring(PipelineError, doing=f"previewing {stack.id} to see what it uses"):
            if deployed.files.files_changed(stack) is False:
                patches = {name: made_up(name, outputs) for name, outputs in suspects.items() if outputs}
                previews = Previews(context, producer, stack)
                is_stale = not deployed.has_caught_up(stack) and previews.baseline.has_changes
                return is_stale or (bool(patches) and previews.differs_with(patches))
        context.interrupt.check()
        return None

    def made_up(name: str, outputs: tuple[str, ...]) -> OutputPatch:
        present = deployed.inventory.state(context.readers().stacks[name]).outputs
        return with_placeholders(OutputPatch(dict.fromkeys(outputs, UNKNOWN)), present, for_new_stack=False)

    return depends_on


class Previews:
    """Previews of one consumer as it is deployed, on the time limit of the producer that asks."""

    def __init__(self, context: RunContext, producer: StepRun, stack: Stack) -> None:
        place = producer.runner.place
        self._clock = Clock(place.clock.limit, context.interrupt)
        scratch = place.scratch / f"trial-{uuid4().hex}"
        place = replace(place, clock=self._clock, scratch=scratch, say=lambda text: None, heard=set())
        self._previewer = Previewer(context, stack, place)
        self._producers_named: Callable[[str], list[str]] = lambda name: (
            context.deployed.edges.producers_named(stack, name)
        )
        baseline = self._plan_with({})
        assert baseline is not None
        self.baseline = baseline

    def differs_with(self, patches: Mapping[str, OutputPatch]) -> bool:
        """Tell whether it fails, or plans differently, when its producers' outputs are patched."""
        plan, baseline = self._plan_with(patches), self.baseline
        if plan is None or not same(dict(baseline.outputs), dict(plan.outputs)):
            return True
        return differ(replace(baseline, old_outputs={}), replace(plan, old_outputs={}))

    def outputs_needed(self, producer: str, names: tuple[str, ...]) -> tuple[str, ...]:
        """Return those of a producer's outputs without which it fails or plans differently."""

        def is_needed(names: tuple[str, ...]) -> bool:
            return self.differs_with({producer: OutputPatch(removed=names)})

        if not is_needed(names):
            return ()
        few = names if 1 < len(names) <= _MOST_TRIED_SINGLY else ()
        return tuple(name for name in few if is_needed((name,))) or names

    def _plan_with(self, patches: Mapping[str, OutputPatch]) -> Plan | None:
        """Return None if the patches make the program fail."""

        def patch(name: str) -> OutputPatch | None:
            return next(filter(None, map(patches.get, self._producers_named(name))), OutputPatch())

        with self._clock.ticking():
            preview = self._previewer.relayed(patch)
        if preview.error and (not patches or type(preview.error) is not StepFailed):
            raise preview.error
        if not preview.served:
            raise StepFailed(preview.relay_problem or "its program reads the stack out of the relay's sight")
        return None if preview.error else preview.plan
