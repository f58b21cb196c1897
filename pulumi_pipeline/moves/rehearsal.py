"""Previews a stack as it will be after its moves, on a copy of its state in a scratch backend."""

import json

from msgspec.structs import replace

from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.redaction import remember_secret
from pulumi_pipeline.pulumi_cli.backend import is_cloud
from pulumi_pipeline.pulumi_cli.cli import ask
from pulumi_pipeline.pulumi_cli.config_file import service_keeps_config
from pulumi_pipeline.pulumi_cli.names import full_name
from pulumi_pipeline.pulumi_cli.state.state_file import StateFile, key_in, set_secret, write_state
from pulumi_pipeline.steps.stack.operations import StackOperations
from pulumi_pipeline.steps.stack.previews import Patches, Preview


class Rehearsal(StackOperations):
    """Until it is given a state, it is any other stack's operations."""

    has_copy = False

    @property
    def in_scratch(self) -> bool:
        return self.absent or self.has_copy

    def rehearse(self, state: StateFile | None) -> None:
        """Preview against this revealed state from now on; or, with None, against the real one again."""
        self.absent = not self._inventory.summary(self.stack).exists
        if state:
            if is_cloud(self.stack) and not (self.absent or self.has_copy):
                self._copy_config()
            copy = StateFile(self._scratch.stack, state.content)
            write_state(copy.having(secrets_providers=key_in(self._scratch.config_file)))
        self.has_copy = state is not None

    def _copy_config(self) -> None:
        """Only the service can decrypt a stack's secret config, and only for the real stack."""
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
        if not self.has_copy:
            return super().preview(patches, if_new=if_new)
        preview = self.relayed((if_new if self.absent else None) or patches)
        return replace(
            preview, plan=replace(preview.plan, old_outputs=self.revealed(preview.plan.old_outputs))
        )
