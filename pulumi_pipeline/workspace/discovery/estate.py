"""Loads the estate: every project and stack under the scopes directory, with the config."""

import os
from collections.abc import Iterable
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError, did_you_mean
from pulumi_pipeline.model.ids import matches_any, matches_scope, scope_of, stack_of
from pulumi_pipeline.model.layout import Project, Stack
from pulumi_pipeline.workspace.config.documents import read_document
from pulumi_pipeline.workspace.config.file import load_config
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE, Config
from pulumi_pipeline.workspace.discovery.projects import (
    broken_project,
    find_project_files,
    project_from,
    stack_files,
    suggest_scopes_dir,
)

SCOPES_DIR_VARIABLE = "PULUMI_PIPELINE_SCOPES_DIR"


class Estate(Struct, frozen=True):
    root: Path
    scopes_dir: Path
    config: Config
    projects: dict[str, Project]
    stacks: dict[str, Stack]
    warnings: tuple[str, ...] = ()

    def relative(self, path: Path | str) -> str:
        """Return a path from the repository root, as git and our messages give it."""
        return _relative(self.root, path)

    def with_stacks(self, more: Iterable[Stack]) -> "Estate":
        stacks = self.stacks | {stack.id: stack for stack in more}
        return replace(self, stacks=dict(sorted(stacks.items())))

    def scopes_in_use(self) -> list[str]:
        """List the scopes, less those that `exclude` drops whole, such as templates."""
        whole = [scope_of(pattern) for pattern in self.config.exclude if stack_of(pattern) == "*"]
        return [scope for scope in self.projects if not any(matches_scope(glob, scope) for glob in whole)]


def load_estate(root: Path, scopes_dir: str | None = None, default_scopes_dir: str | None = None) -> Estate:
    """Discover the estate. `scopes_dir` is the flag; `default_scopes_dir` is `namespace(scopes_dir=)`."""
    root = root.resolve()
    config = load_config(root)
    override = scopes_dir or os.environ.get(SCOPES_DIR_VARIABLE)
    directory = _scopes_directory(root, override or config.scopes_dir or default_scopes_dir, bool(override))
    projects: dict[str, Project] = {}
    stacks: dict[str, Stack] = {}
    warnings: list[str] = []
    for file in find_project_files(root, directory):
        project = _project(root, directory, file, config)
        if project is None:
            continue
        if project.scope in projects:
            raise PipelineError(
                f"{_relative(root, file)} and {_relative(root, projects[project.scope].file)} are both the "
                f"scope {project.scope}: a project in the scopes directory itself takes its project name.",
                "Set scopes_dir to the folder above, or rename the subfolder.",
            )
        projects[project.scope] = project
        if project.problem:
            warnings.append(f"{project.problem.message} Nothing of {project.scope} can be run or checked.")
        suffix, found = file.suffix, stack_files(project.config_directory)
        named = config.stacks_of(project.scope)
        if not (found or named or os.path.isdir(project.config_directory)):
            warnings.append(
                f"{_relative(root, file)} keeps its stack files in "
                f"{_relative(root, project.config_directory)}, which doesn't exist, so it has no steps."
            )
        for name, extension in found:
            step = f"{project.scope}/{name}"
            if config.exclude and matches_any(config.exclude, step):
                continue
            if extension == suffix:
                stacks[step] = stack_in(config, project, name)
            else:
                stray = _relative(root, project.config_directory / f"Pulumi.{name}{extension}")
                warnings.append(
                    f"Pulumi won't read {stray}, since its project file is {file.name}. "
                    f"Rename it to Pulumi.{name}{file.suffix}."
                )
        for name in named:
            step = f"{project.scope}/{name}"
            if step not in stacks and not matches_any(config.exclude, step):
                stacks[step] = stack_in(config, project, name, needs_file=False)
    warnings += (
        f"{CONFIG_FILE}: under stacks, {glob} matches no scope. {did_you_mean(glob, projects)}".strip()
        for glob in config.stacks
        if glob not in projects and not any(matches_scope(glob, scope) for scope in projects)
    )
    _check_are_gone(root, config, stacks.values())
    return Estate(root, directory, config, projects, dict(sorted(stacks.items())), tuple(warnings))


def _check_are_gone(root: Path, config: Config, stacks: Iterable[Stack]) -> None:
    """A stack that is both a step and `removed` would be destroyed by one run, and created by the next."""
    for stack in (each for each in stacks if config.removed and matches_any(config.removed, each.id)):
        why = "`stacks` names it" if stack.is_without_file else f"{_relative(root, stack.file)} still exists"
        raise PipelineError(
            f"{CONFIG_FILE}: {stack.id} is listed under removed, but {why}.",
            "To destroy the stack, delete that too. To keep it, take it out of `removed`.",
        )


def stack_in(config: Config, project: Project, name: str, *, needs_file: bool = True) -> Stack:
    step = f"{project.scope}/{name}"
    settings = config.settings_for(step)
    organization = settings.organization or None
    return Stack(step, name, project, organization, settings.env, needs_file, settings.retries.policy)


def _project(root: Path, directory: Path, file: Path, config: Config) -> Project | None:
    scope = _relative(directory, file).rpartition("/")[0] or None
    label = _relative(root, file)
    try:
        return project_from(read_document(file, label).value, file, scope, label)
    except PipelineError as error:
        if scope is None:
            raise  # Its scope would be its name.
        # A template needn't be valid, once everything in it is excluded.
        names = [name for name, _ in stack_files(file.parent)] or ["*"]
        if all(matches_any(config.exclude, f"{scope}/{name}") for name in names):
            return None
        return broken_project(file, scope, error)


def _scopes_directory(root: Path, named: str | None, is_override: bool) -> Path:
    directory = Path(os.path.realpath(root / named)) if named else None
    if directory and os.path.isdir(directory):
        if directory.is_relative_to(root):
            return directory
        problem = f"The scopes directory {named} is outside the repository, where no gate can see it."
    else:
        problem = f"The scopes directory {named} does not exist." if named else "No scopes directory is set."
    suggestion = suggest_scopes_dir(root)
    if suggestion is None:
        raise PipelineError(
            problem, f"No Pulumi project was found under {root}. Is this the right repository?"
        )
    if is_override:
        raise PipelineError(problem, f"In --scopes-dir or {SCOPES_DIR_VARIABLE}, did you mean {suggestion}?")
    raise PipelineError(
        problem, f"Put `scopes_dir: {suggestion}` in {CONFIG_FILE}, or run `pulumi-pipeline init`."
    )


def _relative(root: Path, path: Path | str) -> str:
    # Path.relative_to costs ten times as much, which shows at 10,000 stacks.
    prefix, text = f"{root}/", str(path)
    return text[len(prefix) :] if text.startswith(prefix) else os.path.relpath(text, root)
