"""Previews one stack: in its backend, in a scratch one if it is new, and through the relay if need be."""

import logging
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError, StepFailed, attempt
from pulumi_pipeline.model.generated_names import with_earlier_names
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import OutputPatch, Plan
from pulumi_pipeline.model.report import Drift, ResourceChange
from pulumi_pipeline.model.values import Values, has_sealed, unmask
from pulumi_pipeline.pulumi_cli.backend import is_cloud
from pulumi_pipeline.pulumi_cli.cli import NoSuchStack, check_backend_has
from pulumi_pipeline.pulumi_cli.creation import ScratchStack, create_scratch_stack
from pulumi_pipeline.pulumi_cli.names import organization_of
from pulumi_pipeline.pulumi_cli.operations.drift import set_ignored_apart
from pulumi_pipeline.pulumi_cli.operations.operate import Outcome, StepEnvironment, operate
from pulumi_pipeline.pulumi_cli.operations.recording import Recording, with_generated
from pulumi_pipeline.pulumi_cli.operations.update_plan import seeds_in
from pulumi_pipeline.pulumi_cli.program.hosts import host_of
from pulumi_pipeline.pulumi_cli.state.export import read_outputs, resources_of
from pulumi_pipeline.sandboxes.redirecting import operate_redirected
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.system.interrupt import interruptible
from pulumi_pipeline.system.process import Clock
from pulumi_pipeline.workspace.discovery.stack_file import read_stack_file, secrets_provider

Patches = Callable[[str], OutputPatch | None]
_log = logging.getLogger(__name__)


class Preview(Struct, frozen=True):
    """One preview's plan and error, and the outputs of each stack that its program read."""

    plan: Plan
    reads: Mapping[str, Values]
    error: PipelineError | None
    # The patch that each reference got, by the name that the program gave.
    served: Mapping[str, OutputPatch] = {}
    # Why the relay was wanted, and couldn't be used.
    relay_problem: str | None = None
    recording: Recording | None = None


class _Cancelled(StepFailed):
    """A preview was stopped because its result is no longer wanted."""


class _CancellingClock(Clock):
    """Stops a preview when the step's own clock would, or as soon as `is_obsolete` says so."""

    def __init__(self, step_clock: Clock, is_obsolete: Callable[[], bool]) -> None:
        super().__init__(step_clock.limit, step_clock.interrupt)
        self._step_clock = step_clock
        self._is_obsolete = is_obsolete
        self.has_cancelled = False

    @property
    def elapsed(self) -> float:
        return self._step_clock.elapsed

    @property
    def should_stop(self) -> bool:
        self.has_cancelled = self.has_cancelled or self._is_obsolete()
        return self.has_cancelled or self._step_clock.should_stop

    def stopped(self, outcome: str = "") -> StepFailed:
        return self._step_clock.stopped(outcome) if self._step_clock.should_stop else _Cancelled("Obsolete.")


class Previewer:
    def __init__(self, context: RunContext, stack: Stack, place: StepEnvironment) -> None:
        stack_file = read_stack_file(context.pipeline.estate, stack)
        self.stack = stack
        self.secrets_provider = secrets_provider(stack_file)
        # A scratch backend can decrypt nothing of Pulumi Cloud's.
        has_own_key = self.secrets_provider or stack.sandbox
        self.needs_service = is_cloud(stack) and not has_own_key and "'secure':" in str(stack_file)
        # The page in Pulumi Cloud of its last operation.
        self.url: str | None = None
        self.absent = False
        self.place = place
        self._inventory = context.deployed.inventory
        self.targets: Sequence[str] = ()
        self._refresh = False
        # Whether its previews keep the seeds of generated names, for an `up` after a review.
        self._keeps_seeds = False
        # The changes whose generated names it is to show.
        self._names_of: tuple[ResourceChange, ...] = ()

    @property
    def flags(self) -> list[str]:
        return [*(f"--target={urn}" for urn in self.targets), *(["--refresh"] if self._refresh else [])]

    @property
    def in_scratch(self) -> bool:
        return self.absent

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """Hide the messages of the previews in this block. They are of what-ifs, and would mislead."""
        place, self.place = self.place, replace(self.place, say=lambda text: None, heard=set())
        url = self.url
        try:
            yield
        finally:
            self.place, self.url = place, url

    def unless_obsolete(self, is_obsolete: Callable[[], bool], work: Callable[[], Preview]) -> Preview | None:
        """Make a preview, but stop it as soon as it is obsolete, and then return None.

        What a stopped preview prints is dropped, since it would mostly be about being stopped. One in a
        scratch backend is never stopped, since its plan may decide what the copy of the state has.
        """
        place, clock = (
            self.place,
            _CancellingClock(self.place.clock, lambda: not self.in_scratch and is_obsolete()),
        )

        def say(text: str) -> None:
            if not clock.has_cancelled:
                place.heard.add(text)
                place.say(text)

        self.place, preview = replace(place, clock=clock, say=say, heard=set(place.heard)), None
        try:
            with suppress(_Cancelled):
                preview = work()
        finally:
            self.place = place
        if not clock.has_cancelled:
            return preview
        _log.debug("%s: its preview was obsolete, and has been cancelled", self.stack.id)
        place.clock.check()
        return None

    def _noting_url(self, outcome: Outcome) -> Outcome:
        self.url = outcome.url
        return outcome

    def plain(self, *flags: str) -> Outcome:
        """Preview an existing stack as bare Pulumi would, with no planned outputs."""
        try:
            check_backend_has(self.stack)
        except NoSuchStack as error:
            return Outcome(Plan(), {}, error)
        return self._noting_url(operate_redirected(self.stack, "preview", [*self.flags, *flags], self.place))

    def preview(self, patches: Patches | None = None, *, if_new: Patches | None = None) -> Preview:
        """Plan the stack, and compare its secret outputs. A new stack gets `if_new` in place of `patches`."""
        if summary := self._inventory.known(self.stack):
            self.absent |= not summary.exists
        if not self.absent:
            preview = self.relayed(patches)
            self.absent = isinstance(preview.error, NoSuchStack)
        if self.absent:
            return self.relayed(if_new or patches)
        if not preview.error:
            old_outputs = self.revealed(preview.plan.old_outputs)
            drift = preview.plan.drift and self.heeding_ignore_changes(preview.plan.drift)
            preview = replace(preview, plan=replace(preview.plan, old_outputs=old_outputs, drift=drift))
        return preview

    def heeding_ignore_changes(self, drift: Drift) -> Drift:
        """Set apart the drift in properties under `ignoreChanges`, which only the state records."""
        resources = resources_of(self.stack) if drift.changed else []
        return set_ignored_apart(drift, {each.urn: each.ignore_changes or () for each in resources})

    def revealed(self, deployed: Values) -> Values:
        """Return the deployed outputs that events gave, with their secrets read from the backend."""
        return dict(unmask(deployed, read_outputs(self.stack) or {})) if has_sealed(deployed) else deployed

    @cached_property
    def _scratch(self) -> ScratchStack:
        return create_scratch_stack(self.stack, self.secrets_provider, self.place.scratch / "new-stack")

    def relayed(self, patches: Patches | None) -> Preview:
        """Preview through the relay. If that can't be used, preview without it, and say why in the result."""
        if not self.in_scratch and isinstance(
            missing := attempt(lambda: check_backend_has(self.stack)), NoSuchStack
        ):
            return Preview(Plan(), {}, missing)
        from pulumi_pipeline.pulumi_cli.relay.monitor import Monitor
        from pulumi_pipeline.pulumi_cli.relay.session import Relay

        if self.in_scratch and self._scratch.problem:
            self.needs_service = True
            return Preview(Plan(), {}, StepFailed(self._scratch.problem))
        stack, config_file = (
            (self._scratch.stack, self._scratch.config_file) if self.in_scratch else (self.stack, None)
        )
        served: dict[str, OutputPatch] = {}
        # By their true names, and with the deployed outputs that only we gave them.
        asked: dict[str, Values] = {}

        def answer(name: str) -> OutputPatch | None:
            asked.setdefault(name, {})
            patch = patches(name) if patches else None
            if patch:
                served[name] = patch
            if not self.in_scratch or (patch and patch.new_stack):
                return patch
            # The scratch backend has no other stack, so all that is deployed must come from us.
            deployed = read_outputs(self.stack, name)
            asked[name] = deployed or {}
            return (
                None if deployed is None else OutputPatch((patch or OutputPatch()).apply(deployed), (), True)
            )

        runtime = stack.project.runtime
        host = host_of(stack)
        outcome, problem = None, f"the relay found no pulumi-language-{runtime}"
        if host:
            organization = organization_of(self.stack) if self.in_scratch else None
            monitor, saved = Monitor(interruptible(answer), runtime), self.place.scratch / "plan.json"
            saved.unlink(missing_ok=True)
            flags = [*self.flags, f"--save-plan={saved}"] if self._keeps_seeds else self.flags
            with Relay(stack, host, self.place, monitor, organization) as relay:
                outcome = operate(stack, "preview", flags, self.place, relay.env, config_file, monitor.hear)
                self._noting_url(outcome)
            if relay.engaged:
                recording = monitor.recording(saved.read_bytes() if saved.exists() else None)
                plan, recording = self._completed(outcome.plan, recording)
                reads = {
                    name: outcome.reads.get(name) or asked.get(name, {}) for name in (*outcome.reads, *asked)
                }
                error = outcome.error and (monitor.error or outcome.error)
                return Preview(plan, reads, error, served, recording=recording)
            problem = relay.kept_out or f"Pulumi didn't run the {runtime} program through the relay"
        if outcome is None or _may_be_the_relay(outcome.error, self.place):
            outcome = self._noting_url(
                operate(stack, "preview", self.flags, self.place, config_file=config_file)
            )
        return Preview(outcome.plan, outcome.reads, outcome.error, relay_problem=problem)

    def _completed(self, plan: Plan, recording: Recording) -> tuple[Plan, Recording]:
        """Add the secret outputs to a plan, and give it the names that earlier previews generated."""
        seeds = seeds_in(recording.update_plan) if recording.update_plan else {}
        plan = replace(plan, outputs=unmask(plan.outputs, recording.outputs))
        plan, names = with_earlier_names(with_generated(plan, recording.registrations, seeds), self._names_of)
        self._names_of += plan.resources
        return plan, replace(recording, names=names)


def _may_be_the_relay(error: PipelineError | None, place: StepEnvironment) -> bool:
    """Tell whether the attempt to use the relay may have caused a preview's error."""
    return type(error) is StepFailed and not place.clock.should_stop
