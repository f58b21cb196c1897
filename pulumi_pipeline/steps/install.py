"""Installs a stack's dependencies and plugins: what `install` does.

It changes no stack, so all the work is done in the planning phase.
Of the steps that share a project or a workspace, the first by name does the work, and the rest wait for it.
"""

from collections.abc import Collection, Iterable

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.cli import find_pulumi
from pulumi_pipeline.pulumi_cli.program.installing import pulumi_install, run_installer
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Result, Runner, Snapshot, StepRun
from pulumi_pipeline.workspace.discovery.package_workspaces import dependencies_of


class InstallRunner(Runner):
    def __init__(self, context: RunContext, stack: Stack) -> None:
        self._context = context
        self._stack = stack
        self._dependencies = dependencies_of(context.pipeline.estate, stack.project)
        self._has_installed_dependencies = False
        self.place = context.new_environment(stack.id)

    def check_can_run(self, steps: Collection[str]) -> Iterable[str]:
        find_pulumi(self._stack)
        return ()

    def plan(self, step: StepRun, run: Snapshot) -> Result:
        projects = self._projects_in_folder(run)
        first = projects[self._stack.scope]
        if first is not self:
            return self._share_result_of(run.steps[first._stack.id])
        earlier = [each for each in projects.values() if each._stack.id < step.id]
        sharing = [each for each in projects.values() if each._dependencies == self._dependencies]
        installer = sharing[0] if self._dependencies.command else self
        # One at a time writes to a folder.
        awaited = [installer] if installer is not self else earlier
        if self._dependencies.command != () and (
            busy := frozenset(each._stack.id for each in awaited if not run.steps[each._stack.id].is_planned)
        ):
            return Result("queued", waits_for=busy)
        if self._context.request.dry:
            return Result("planned", self._description())
        if installer is not self and not installer._has_installed_dependencies:
            return self._share_result_of(run.steps[installer._stack.id])
        with self._context.phase(step.id, "installing"):
            if installer is self:
                self._install_dependencies([each._stack for each in sharing])
            if self._dependencies.command is not None:
                pulumi_install(self._stack, self.place, "--no-dependencies")
        return Result("planned")

    def _projects_in_folder(self, run: Snapshot) -> dict[str, "InstallRunner"]:
        """Return, by scope, the first step of each project that installs into the same folder as this."""
        found: dict[str, InstallRunner] = {}
        for name in sorted(run.steps):
            other = run.steps[name].runner
            if isinstance(other, InstallRunner) and other._dependencies.folder == self._dependencies.folder:
                found.setdefault(other._stack.scope, other)
        return found

    def _share_result_of(self, other: StepRun) -> Result:
        """Wait for the step that installs on this one's behalf, and take its result."""
        if not other.is_planned:
            return Result("queued", waits_for=frozenset([other.id]))
        if other.state == "planned":
            return Result("planned", other.reason)
        return Result("skipped", f"It is installed with {other.id}, which didn't succeed.")

    def _install_dependencies(self, sharing: list[Stack]) -> None:
        if self._dependencies.command is None:
            pulumi_install(self._stack, self.place)
        elif self._dependencies.command:
            # A workspace links to the SDKs that Pulumi generates for a project's `packages`.
            for stack in (each for each in sharing if each.project.has_packages):
                pulumi_install(stack, self.place, "--no-dependencies", "--no-plugins")
            run_installer(self._stack, self._dependencies, self.place)
        self._has_installed_dependencies = True

    def _description(self) -> str:
        estate, command = self._context.pipeline.estate, self._dependencies.command
        if not command:
            return (
                f"It would run `pulumi install` in {_place(estate.relative(self._stack.project.directory))}."
            )
        return f"It would run `{' '.join(command)}` in {_place(estate.relative(self._dependencies.folder))}."


def _place(folder: str) -> str:
    return "the repository's root" if folder == "." else folder
