"""Runs the user's own command for a stack: what `exec` does."""

from collections.abc import Mapping

from pulumi_pipeline.model.errors import PipelineError, StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.selected import selecting
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Applied, Result, Runner, Snapshot, StepRun, failure
from pulumi_pipeline.system.debug_log import LoggedProcess
from pulumi_pipeline.system.process import run_by_line


class CommandRunner(Runner):
    def __init__(self, context: RunContext, stack: Stack) -> None:
        self._context = context
        self._stack = stack
        self._command = context.request.command
        self._stdout = context.request.command_stdout
        self.place = context.new_environment(stack.id)
        # The stacks of a scope share a folder.
        self.lane = stack.scope

    def plan(self, step: StepRun, run: Snapshot) -> Result:
        """Order the step by the references in its source, since it may never have been deployed."""
        edges, _ = self._context.pipeline.source_edges([step.id])
        return Result("planned", edges=tuple(edges))

    def apply(self, step: StepRun, run: Snapshot) -> Result:
        env = selecting(self._stack, self.place.scratch / "home")
        is_interactive = self._context.listener.attended and len(run.steps) == 1
        try:
            status = self._run_at_terminal(env) if is_interactive else self._run_attributed(env)
            if status:
                self._context.interrupt.check()
                ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
                raise StepFailed(f"{self._command[0]} {ending}.")
        except PipelineError as error:
            return failure(error, applied=Applied(opaque=True))
        return Result("applied", applied=Applied(opaque=True))

    def _run_at_terminal(self, env: Mapping[str, str]) -> int:
        """Run the command with the keyboard, Ctrl-C included, and with no time limit."""
        with self._context.listener.paused():
            try:
                folder = self._stack.project.directory
                return LoggedProcess(
                    self._command, hide_arguments=True, cwd=folder, env=env, stdout=self._stdout
                ).wait()
            except OSError as error:
                raise StepFailed(f"Couldn't start {self._command[0]}: {error}") from None

    def _run_attributed(self, env: Mapping[str, str]) -> int:
        """Run the command under the step's clock, and show each line under the step's name."""
        # The step's log is kept, and the command may print secrets that we don't know, so use a scratch file.
        place, folder = self.place, self._stack.project.directory
        output = place.scratch / "output"
        with self._context.phase(self._stack.id, "running"):
            return run_by_line(
                self._command, folder, env, output, place.clock, place.say, mutates=True, stdout=self._stdout
            )
