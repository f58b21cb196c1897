"""Previews one stack: in its backend, in a scratch one if it is new, and through the relay if need be."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.estate.stack_file import secrets_provider
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.interrupt import interruptible
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import OutputPatch, Plan
from pulumi_pipeline.model.report import Drift
from pulumi_pipeline.model.values import Values, has_sealed, unmask
from pulumi_pipeline.stacks.backend import is_cloud
from pulumi_pipeline.stacks.cache import recall, store
from pulumi_pipeline.stacks.cli import NoSuchStack, check_backend_has, find_pulumi
from pulumi_pipeline.stacks.creation import ScratchStack, create_scratch_stack, default_organization
from pulumi_pipeline.stacks.drift import set_ignored_apart
from pulumi_pipeline.stacks.interpreter import program_environment
from pulumi_pipeline.stacks.inventory import Inventory, cache_key
from pulumi_pipeline.stacks.operations import Outcome, Workplace, operate
from pulumi_pipeline.stacks.state import export, read_outputs

Patches = Callable[[str], OutputPatch | None]


class Preview(Struct, frozen=True):
    plan: Plan
    reads: Mapping[str, Values]
    error: PipelineError | None
    # The patch that each reference got, by the name that the program gave.
    served: Mapping[str, OutputPatch] = {}
    # Why the relay was wanted, and couldn't be used.
    relay_problem: str | None = None


class Previewer:
    def __init__(
        self,
        stack: Stack,
        place: Workplace,
        inventory: Inventory,
        stack_file: Mapping[str, Any],
        targets: Sequence[str] = (),
        *,
        refresh: bool = False,
    ) -> None:
        self.stack = stack
        self.secrets_provider = secrets_provider(stack_file)
        # A scratch backend can open no ESC environment, and decrypt nothing of Pulumi Cloud's.
        self.needs_service = is_cloud(stack) and bool(
            stack_file.get("environment") or (not self.secrets_provider and "'secure':" in str(stack_file))
        )
        self.absent = False
        self.place = place
        self._inventory = inventory
        self.targets = targets
        self._refresh = refresh

    @property
    def flags(self) -> list[str]:
        return [*(f"--target={urn}" for urn in self.targets), *(["--refresh"] if self._refresh else [])]

    @contextmanager
    def quietly(self) -> Iterator[None]:
        """For previews of a what-if, whose messages would mislead."""
        place, self.place = self.place, replace(self.place, say=lambda text: None, heard=set())
        try:
            yield
        finally:
            self.place = place

    def plain(self, *flags: str) -> Outcome:
        """One preview of an existing stack, as bare Pulumi would make it."""
        try:
            check_backend_has(self.stack)
        except NoSuchStack as error:
            return Outcome(Plan(), {}, error)
        return operate(
            self.stack, "preview", [*self.flags, *flags], program_environment(self.stack), self.place
        )

    def preview(self, patches: Patches | None = None, *, if_new: Patches | None = None) -> Preview:
        """Plan the stack, with its secret outputs compared. `if_new` serves only a stack that is absent."""
        wants_secrets = not self.absent and self._had_secret_outputs()
        # Before the program runs, so that they are masked even if it prints them.
        secrets = read_outputs(self.stack) if wants_secrets else None
        if not self.absent:
            if patches or wants_secrets:
                preview = self.relayed(patches)
            else:
                outcome = self.plain()
                preview = Preview(outcome.plan, outcome.reads, outcome.error)
                if not preview.error and has_sealed(preview.plan.outputs):
                    preview = self.relayed(None)
            self.absent = isinstance(preview.error, NoSuchStack)
        if self.absent:
            return self.relayed(patches or if_new)
        if not preview.error:
            store(cache_key("secret outputs", self.stack), has_sealed(preview.plan.old_outputs))
            old_outputs = self.revealed(preview.plan.old_outputs, secrets)
            drift = preview.plan.drift and self.heeding_ignore_changes(preview.plan.drift)
            preview = replace(preview, plan=replace(preview.plan, old_outputs=old_outputs, drift=drift))
        return preview

    def heeding_ignore_changes(self, drift: Drift) -> Drift:
        """Events don't say what a resource ignores, and its state does."""
        deployment = export(self.stack) if drift.changed else None
        resources = (deployment and deployment.resources) or ()
        return set_ignored_apart(drift, {each.urn: each.ignore_changes or () for each in resources})

    def revealed(self, deployed: Values, known: Values | None = None) -> Values:
        """Deployed outputs as events gave them, with their secrets read from the backend."""
        return (
            dict(unmask(deployed, known or read_outputs(self.stack) or {}))
            if has_sealed(deployed)
            else deployed
        )

    def _had_secret_outputs(self) -> bool:
        """A guess, to save a second preview. It also finds out an absent stack, where it reads the state."""
        summary = self._inventory.known(self.stack)
        remembered = None if summary else recall(cache_key("secret outputs", self.stack), bool)
        if remembered is not None:
            return remembered
        summary = self._inventory.summary(self.stack)
        self.absent = not summary.exists
        return summary.has_secret_outputs

    @cached_property
    def _scratch(self) -> ScratchStack:
        return create_scratch_stack(self.stack, self.secrets_provider, self.place.scratch / "new-stack")

    def relayed(self, patches: Patches | None) -> Preview:
        """One preview through the relay; or, where that can't be had, one without it that says why."""
        from pulumi_pipeline.stacks.relay.session import Relay, find_host

        stack, config_file = (
            (self._scratch.stack, self._scratch.config_file) if self.absent else (self.stack, None)
        )
        env = program_environment(stack)
        served: dict[str, OutputPatch] = {}
        # By their true names, and with the deployed outputs that only we gave them.
        asked: dict[str, Values] = {}

        def answer(name: str) -> OutputPatch | None:
            asked.setdefault(name, {})
            patch = patches(name) if patches else None
            if patch:
                served[name] = patch
            if not self.absent or (patch and patch.new_stack):
                return patch
            # The scratch backend holds no other stack, so all that is deployed must come from us.
            deployed = read_outputs(self.stack, name)
            asked[name] = deployed or {}
            return (
                None if deployed is None else OutputPatch((patch or OutputPatch()).apply(deployed), (), True)
            )

        runtime = stack.project.runtime
        host = find_host(find_pulumi(stack), runtime, env.get("PATH", ""))
        outcome = None
        if host:
            organization = default_organization(self.stack) if self.absent else None
            self.place.scratch.mkdir(parents=True, exist_ok=True)
            with Relay(host, env, self.place.scratch, interruptible(answer), organization) as relay:
                outcome = operate(stack, "preview", self.flags, relay.env, self.place, config_file)
            if relay.engaged:
                plan = replace(
                    outcome.plan, outputs=unmask(outcome.plan.outputs, relay.monitor.outputs or {})
                )
                reads = {
                    name: outcome.reads.get(name) or asked.get(name, {}) for name in (*outcome.reads, *asked)
                }
                return Preview(plan, reads, outcome.error and (relay.monitor.error or outcome.error), served)
        if outcome is None or (outcome.error and not self.place.clock.should_stop):
            outcome = operate(stack, "preview", self.flags, env, self.place, config_file)
        problem = (
            f"Pulumi didn't run the {runtime} program through the relay"
            if host
            else f"the relay found no pulumi-language-{runtime}, on PATH or beside the CLI"
        )
        return Preview(outcome.plan, outcome.reads, outcome.error, relay_problem=problem)
