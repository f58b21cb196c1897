"""Runs `diff` and `deploy` for a stack that is listed under `removed`: it is destroyed, and then removed."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial

from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError, StepFailed, attempt
from pulumi_pipeline.model.history import Digests
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.moves.entries import moves
from pulumi_pipeline.moves.transfers import still_in
from pulumi_pipeline.pulumi_cli.creation import remove_stack
from pulumi_pipeline.pulumi_cli.state.state_file import read_state
from pulumi_pipeline.repository.commits import commits_touching, resolve
from pulumi_pipeline.revert.origin import obtain
from pulumi_pipeline.steps.runner import Basis, Result, Snapshot, StepRun, failure
from pulumi_pipeline.steps.stack.destroy import DestroyRunner

_NOTE = "It is listed under `removed`. It is destroyed after the other steps, and removed from the backend."


class RemovalRunner(DestroyRunner):
    only_deletes = True

    def check_can_run(self, steps: Collection[str]) -> Iterable[str]:
        if self._context.request.targets:
            raise PipelineError(
                f"{self._stack.id} is listed under removed, and goes whole.", "Drop --target."
            )
        warnings = list(super().check_can_run(steps))
        pipeline = self._context.pipeline
        for move in (
            each for each in moves(pipeline.config, pipeline.stacks) if each.source == self._stack.id
        ):
            if names := still_in(move, read_state(self._stack)):
                raise PipelineError(
                    f"Removing {move.source} would delete {some(names)}, which moves to {move.target}.",
                    "Deploy the move first, with the stack's files, and remove it in a later commit.",
                )
        return warnings

    def _preview(self, basis: Basis, run: Snapshot) -> Result:
        """Plan from the state. A deploy checks out the old files now, so that it fails before any change."""
        context = self._context
        if context.request.mutates and not self._stack.pin:
            stack = self._with_last_files()
            context.checkouts.installer.install(stack, self.place)
            self._stack, self._pulumi = stack, self._operations(context, stack, self.place)
        return replace(super()._preview(basis, run), notes=(_NOTE,))

    def _with_last_files(self) -> Stack:
        """Return the stack with its last files. A destroy needs the config, and may need the code."""
        problem = "No commit here has its files."
        for commit in self._commits():
            found = attempt(partial(self._context.checkouts.stack_at, self._stack, commit, Digests("", "")))
            if not isinstance(found, PipelineError):
                return found
            problem = found.message
        raise StepFailed(
            f"The files to destroy {self._stack.id} with can't be had. {problem}",
            "Put them back, take it out of `removed`, and use `destroy --remove`.",
        )

    def _commits(self) -> Iterator[str]:
        """Yield the commit of its last update, then the last ones that had its project."""
        estate, git = self._context.pipeline.estate, self._context.deployed.files.git
        last = next((each for each in self._inventory.history(self._stack) if each.kind == "update"), None)
        if last and obtain(git, last.commit):
            yield last.commit
        folder = estate.relative(estate.scopes_dir / self._stack.scope)
        for commit in commits_touching(git, "HEAD", [folder], 1):
            yield from filter(None, [resolve(git, f"{commit}^"), commit])

    def apply(self, step: StepRun, run: Snapshot) -> Result:
        result = super().apply(step, run)
        if result.state != "applied" or self._pulumi.absent:
            return result
        error = attempt(lambda: remove_stack(self._stack))
        self._inventory.forget(self._stack)
        return failure(error, applied=result.applied) if error else result
