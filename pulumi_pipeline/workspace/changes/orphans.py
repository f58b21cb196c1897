"""Warns of the stacks that a change leaves behind: deleting their files deletes nothing that they manage."""

import json
import os
import posixpath
import tempfile
from collections.abc import Iterable, Iterator
from pathlib import Path

from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.ids import matches_any
from pulumi_pipeline.model.layout import Project, Stack
from pulumi_pipeline.model.wording import command, count, quoted, some
from pulumi_pipeline.pulumi_cli.backend import backend_folder
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.repository.commits import commits_touching, content_at
from pulumi_pipeline.repository.git import Git, GitError
from pulumi_pipeline.workspace.changes.files import StepFiles
from pulumi_pipeline.workspace.config.documents import parse_document
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE
from pulumi_pipeline.workspace.discovery.backend_stacks import BackendStacks
from pulumi_pipeline.workspace.discovery.estate import Estate
from pulumi_pipeline.workspace.discovery.projects import PROJECT_FILES, STACK_FILE, is_step_file, project_from


def orphan_warnings(files: StepFiles, gone: list[str], *, ask_backend: bool) -> Iterator[str]:
    """Yield a warning for each stack or project that these deleted paths leave deployed.

    Without `ask_backend`, it can name only the stacks that had a file.
    """
    estate = files.estate
    stack_files = [path for path in gone if is_step_file(posixpath.basename(path))]
    for path in stack_files:
        yield from _warn_of_deleted_stack_file(estate, path, files.as_stack_file(path) or ())
    for path in gone:
        project = deleted_project(estate, path) if posixpath.basename(path) in PROJECT_FILES else None
        if project is None:
            continue
        folder = estate.relative(project.config_directory / "_").removesuffix("_")
        names = {
            each: found[1]
            for each in stack_files
            if (found := STACK_FILE.fullmatch(each.removeprefix(folder)))
        }
        namesakes = [each for each in estate.projects.values() if each.name == project.name]
        if not namesakes:
            yield from _warn_of_deleted_project(estate, project, sorted(names.values()), ask_backend)
        elif project.scope not in estate.projects:
            # Pulumi knows a stack by its project's name, so a project that only moved has the same stacks.
            for file, name in names.items():
                steps = [f"{namesake.scope}/{name}" for namesake in namesakes]
                if estate.stacks.keys().isdisjoint(steps):
                    yield from _warn_of_deleted_stack_file(estate, file, steps[:1])


def _warn_of_deleted_stack_file(estate: Estate, path: str, steps: Iterable[str]) -> Iterator[str]:
    lost = [step for step in steps if step not in estate.stacks and not _is_accounted_for(estate, step)]
    if lost:
        yield (
            f"{path} was deleted, so the resources of {some(lost)} may now be orphaned. To keep the stack, "
            f"name it under `stacks`. To destroy it, {_by_entry(lost)}, or run: "
            f"{command('destroy', lost, '--remove')}"
        )


def _is_accounted_for(estate: Estate, step: str) -> bool:
    return matches_any((*estate.config.exclude, *estate.config.removed), step)


def _by_entry(patterns: list[str]) -> str:
    return f"add `removed: {quoted(patterns)}` to {CONFIG_FILE}"


def _warn_of_deleted_project(
    estate: Estate, project: Project, names: list[str], ask_backend: bool
) -> Iterator[str]:
    steps = [f"{project.scope}/{name}" for name in names]
    steps = [step for step in steps if not _is_accounted_for(estate, step)]
    deployed = attempt(lambda: _resource_counts(estate, project)) if ask_backend else None
    if isinstance(deployed, dict):
        steps = list(deployed)
        sizes = ", ".join(f"{step} ({count(size, 'resource')})" for step, size in deployed.items())
        left = f"but its stacks are still deployed, and would be orphaned: {sizes}" if steps else ""
    elif steps:
        left = f"so the resources of {some(steps, 20)} may now be orphaned"
    else:
        is_excluded = _is_accounted_for(estate, f"{project.scope}/*")
        left = "" if names or is_excluded else "so any stack that it has may now be orphaned"
    if left:
        line = command("destroy", steps, "--remove", *(() if steps else ("--step", f"{project.scope}/*")))
        error = deployed if isinstance(deployed, PipelineError) else None
        unasked = f" The backend couldn't be asked: {error.message}" if error else ""
        yield (
            f"The project {project.scope} was deleted, {left}.{unasked} To destroy them, "
            f"{_by_entry(steps or [f'{project.scope}/*'])}, or run this in a checkout that still has the "
            f"project: {line}"
        )


def deleted_project(estate: Estate, path: str) -> Project | None:
    """Read a deleted project from the last commit that had it. Return None if it was no scope."""
    file, git = estate.root / path, Git(estate.root)
    if not file.is_relative_to(estate.scopes_dir):
        return None
    scope = None if file.parent == estate.scopes_dir else os.path.relpath(file.parent, estate.scopes_dir)
    for commit in ("HEAD", *(f"{each}^" for each in commits_touching(git, "HEAD", [path], 1))):
        try:
            return project_from(parse_document(content_at(git, commit, path), path).value, file, scope, path)
        except GitError:
            continue
        except PipelineError:
            break
    return None


def _resource_counts(estate: Estate, project: Project) -> dict[str, int]:
    """Return the number of resources in each of a deleted project's stacks that has any."""
    local = backend_folder(Stack(project.scope, "", project))
    url = f"file://{local}" if local and project.backend_url else project.backend_url
    # Pulumi is only run in a project's folder, so one of the same name stands in.
    with tempfile.TemporaryDirectory() as folder:
        stub = replace(
            project, file=Path(folder, "Pulumi.json"), config_directory=Path(folder), backend_url=url
        )
        backend = {"backend": {"url": url}} if url else {}
        stub.file.write_text(json.dumps({"name": project.name, "runtime": project.runtime, **backend}))
        inventory = Inventory()
        alone = replace(estate, projects={stub.scope: stub}, stacks={})
        found = BackendStacks(alone, inventory).of_projects([stub])
        for error in found.unlisted.values():
            raise error
        sizes = {stack.id: inventory.summary(stack).resources for stack in found.stacks}
    return {step: size for step, size in sizes.items() if size and not _is_accounted_for(estate, step)}
