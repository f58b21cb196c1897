"""Previews a stack as it will be after its moves, on a copy of its state in a scratch backend."""

import json
from collections.abc import Callable, Collection, Iterable

from msgspec.structs import replace

from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.redaction import remember_secret
from pulumi_pipeline.moves.transfers import Transfer, declared_elsewhere
from pulumi_pipeline.pulumi_cli.backend import is_cloud
from pulumi_pipeline.pulumi_cli.cli import ask
from pulumi_pipeline.pulumi_cli.config_file import service_keeps_config
from pulumi_pipeline.pulumi_cli.event_types import REFERENCE_TYPE
from pulumi_pipeline.pulumi_cli.names import full_name
from pulumi_pipeline.pulumi_cli.operations.operate import StepEnvironment
from pulumi_pipeline.pulumi_cli.state.state_file import StateFile, key_in, set_secret, write_state
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.stack.operations import StackOperations
from pulumi_pipeline.steps.stack.previews import Patches, Preview


class Rehearsal(StackOperations):
    """Runs a stack's operations. After `rehearse`, its previews use a copy of its state."""

    def __init__(self, context: RunContext, stack: Stack, place: StepEnvironment) -> None:
        super().__init__(context, stack, place)
        self._state_after: Callable[[], StateFile] | None = None
        self._arriving: Collection[str] = ()
        # The URN of each arriving resource that the program declares under another parent.
        self._declared_urns: dict[str, str] = {}

    @property
    def has_copy(self) -> bool:
        return self._state_after is not None

    @property
    def in_scratch(self) -> bool:
        return self.absent or self.has_copy

    def as_declared(self, transfers: Iterable[Transfer]) -> list[Transfer]:
        """Give each resource that arrives in this stack the URN under which its program declares it."""
        return [
            replace(each, new_urn=self._declared_urns.get(each.new_urn, each.new_urn)) for each in transfers
        ]

    def rehearse(self, state_after: Callable[[], StateFile] | None, pending: Iterable[Transfer] = ()) -> None:
        """From now on, preview against the state that `state_after` returns, with its secrets revealed.

        With None, preview against the real state again.
        """
        self.absent = not self._inventory.summary(self.stack).exists
        if state_after:
            if is_cloud(self.stack) and not (self.absent or self.has_copy):
                self._copy_config()
            self._write_copy(state_after())
        self._state_after = state_after
        self._arriving = [each.new_urn for each in pending if each.target == self.stack.id]

    def end_rehearsal(self) -> None:
        """Preview against the real state again, which exists by now. This doesn't ask the backend."""
        self._state_after, self.absent = None, False

    def _write_copy(self, state: StateFile) -> None:
        """Write the state to the scratch backend.

        Its references are left out, since a refresh would look for their stacks in that backend.
        """
        state = state.without({each["urn"] for each in state.records if each["type"] == REFERENCE_TYPE})
        copy = StateFile(self._scratch.stack, state.content)
        write_state(copy.having(secrets_providers=key_in(self._scratch.config_file)))

    def _copy_config(self) -> None:
        """Encrypt the secret config again for the copy, which the service has no key for."""
        stack, scratch = self.stack, self._scratch
        if problem := "Pulumi Cloud keeps its config." if service_keeps_config(stack) else scratch.problem:
            raise StepFailed(
                f"{stack.id} can't be previewed as it will be after its move: {problem}",
                "Make this move with `pulumi state move`. The entry then counts as done.",
            )
        if self.needs_service:
            answer = ask(stack, "config", "--json", "--show-secrets", f"--stack={full_name(stack)}")
            for key, entry in json.loads(answer).items():
                if entry["secret"]:
                    remember_secret(entry["value"])
                    set_secret(scratch.stack, scratch.config_file, key, entry["value"])

    def preview(self, patches: Patches | None = None, *, if_new: Patches | None = None) -> Preview:
        if self._state_after is None:
            return super().preview(patches, if_new=if_new)
        patches = (if_new if self.absent else None) or patches
        preview = self.relayed(patches)
        if found := declared_elsewhere(preview.plan, set(self._arriving) - self._declared_urns.keys()):
            self._declared_urns |= found
            self._write_copy(self._state_after())
            preview = self.relayed(patches)
        return replace(
            preview, plan=replace(preview.plan, old_outputs=self.revealed(preview.plan.old_outputs))
        )
