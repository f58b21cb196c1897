"""Runs a revert for one stack: a deploy that also installs the old dependencies, and takes a hold."""

from pathlib import Path

from pulumi_pipeline.cutover.runner import RestoringRunner
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.revert.holds import Holder
from pulumi_pipeline.revert.installation import Installer
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Result, Snapshot, StepRun


class RevertRunner(RestoringRunner):
    """Deploys a stack's old files. `holder` is None if it only follows its producers."""

    def __init__(
        self, context: RunContext, stack: Stack, installer: Installer, holder: Holder | None
    ) -> None:
        super().__init__(context, stack)
        self._installer = installer
        self._holder = holder
        self._is_installed = False

    @property
    def _check_folder(self) -> Path:
        """The folder that `verify` runs in: the old commit's, or today's if the command has changed since."""
        revert, projects = self._context.request.revert, self._context.pipeline.estate.projects
        if revert and self._stack.id in revert.with_new_check and self._stack.scope in projects:
            return projects[self._stack.scope].directory
        return super()._check_folder

    def plan(self, step: StepRun, run: Snapshot) -> Result:
        self._install()
        return super().plan(step, run)

    def replan(self, step: StepRun, run: Snapshot) -> Result:
        self._install()
        return super().replan(step, run)

    def apply(self, step: StepRun, run: Snapshot) -> Result:
        """Take the hold before the `up`, since CI finds the stack pending as soon as that has begun."""
        if self._holder and self._stack.pin:
            self._holder.hold(step.id, self._stack.pin.commit, self._context.run_id)
        return super().apply(step, run)

    def _install(self) -> None:
        if not self._is_installed:
            with self._context.phase(self._stack.id, "installing"):
                self._installer.install(self._stack, self.place)
            self._is_installed = True
