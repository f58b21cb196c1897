"""Finds the deployed stacks that the config lists under `removed`, and makes them steps."""

import hashlib
import json
import os
import re
from functools import partial

from msgspec.structs import replace

from pulumi_pipeline.extensions.outputs_file import write_atomically
from pulumi_pipeline.model.errors import PipelineError, attempt, explaining
from pulumi_pipeline.model.ids import STACK_NAME, is_literal, matches_any, matches_scope, scope_of, stack_of
from pulumi_pipeline.model.layout import Project, Stack
from pulumi_pipeline.model.request import Selection
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.backend import backend_folder
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.repository.commits import is_shallow, resolve
from pulumi_pipeline.repository.git import Git
from pulumi_pipeline.system.cache import cache_directory
from pulumi_pipeline.workspace.changes.attribution import DEEPEN
from pulumi_pipeline.workspace.changes.orphans import deleted_project
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE
from pulumi_pipeline.workspace.discovery.backend_stacks import BackendStacks
from pulumi_pipeline.workspace.discovery.estate import Estate
from pulumi_pipeline.workspace.discovery.projects import PROJECT_FILES
from pulumi_pipeline.workspace.graph.references import References
from pulumi_pipeline.workspace.pipeline import Pipeline


def with_removed(pipeline: Pipeline, inventory: Inventory, selection: Selection) -> Pipeline:
    """Return the pipeline with a step for each listed stack that its backend still has.

    An entry that can't be looked up only warns, so that an old one never stops other deploys.
    """
    estate, entries = pipeline.estate, pipeline.config.removed
    if not entries:
        return pipeline
    deleted = _deleted_projects(estate, pipeline.git) if pipeline.git else {}
    projects = {scope: each for scope, each in (deleted | estate.projects).items() if not each.problem}
    stacks, warnings = list[Stack](), list[str]()
    for scope, project in projects.items():
        if names := [stack_of(entry) for entry in entries if matches_scope(scope_of(entry), scope)]:
            found = attempt(partial(_deployed, estate, project, names, inventory, selection))
            if isinstance(found, PipelineError):
                warnings.append(f"Whether {scope} has a stack to remove can't be told: {found.message}")
            else:
                stacks += found
    for entry in entries:
        if not any(matches_scope(scope_of(entry), scope) for scope in (*deleted, *estate.projects)):
            hint = DEEPEN if pipeline.git and is_shallow(pipeline.git) else "Correct it, or remove it."
            warnings.append(
                f"{CONFIG_FILE}: under removed, {entry} matches no project, here or in this clone's history, "
                f"so nothing is removed for it. {hint}"
            )
    estate = replace(estate.with_stacks(stacks), warnings=(*estate.warnings, *warnings))
    _check_none_has_moved(estate, stacks)
    return Pipeline(estate, pipeline.extensions, pipeline.unnamed)


def _deleted_projects(estate: Estate, git: Git) -> dict[str, Project]:
    """Return, by scope, the listed projects that HEAD's history has and the work tree doesn't."""
    if resolve(git, "HEAD") is None:
        return {}
    files = [f":(glob)**/{name}" for name in PROJECT_FILES]
    added = git.fields(
        "log",
        "-z",
        "--format=",
        "--name-only",
        "--no-renames",
        "--root",
        "--no-show-signature",
        "HEAD",
        "--",
        *files,
    )
    found: dict[str, Project] = {}
    for path in dict.fromkeys(each.lstrip("\n") for each in added):
        file, globs = estate.root / path, map(scope_of, estate.config.removed)
        scope = os.path.relpath(file.parent, estate.scopes_dir)
        is_listed = scope == "." or any(matches_scope(glob, scope) for glob in globs)
        if is_listed and not file.exists() and (project := deleted_project(estate, path)):
            found.setdefault(project.scope, project)
    return found


def _deployed(
    estate: Estate, project: Project, names: list[str], inventory: Inventory, selection: Selection
) -> list[Stack]:
    """Return a project's stacks in the backend that match these globs, and that no step has."""
    if project.scope not in estate.projects:
        project = _stand_in(estate, project)
        estate = replace(estate, projects={project.scope: project}, stacks={})
    search = BackendStacks(estate, inventory, selection)
    if all(is_literal(name) and re.fullmatch(STACK_NAME, name) for name in names):
        stacks = search.existing(stack for name in names for stack in search.new_stacks(project.name, name))
    else:
        found = search.of_projects([project])
        for error in found.unlisted.values():
            raise error
        stacks = found.stacks
    listed = [
        each for each in stacks if each.project == project and matches_any(estate.config.removed, each.id)
    ]
    return [replace(stack, removed=True) for stack in listed if inventory.summary(stack).exists]


def _stand_in(estate: Estate, project: Project) -> Project:
    """Write a project file of the same name in the cache, since Pulumi reads a state only beside one."""
    local = backend_folder(Stack(project.scope, "", project))
    url = f"file://{local}" if local and project.backend_url else project.backend_url
    key = hashlib.sha256(os.fsencode(f"{estate.root}\0{project.scope}")).hexdigest()[:16]
    folder = cache_directory() / "removed" / key
    content = {"name": project.name, "runtime": project.runtime} | ({"backend": {"url": url}} if url else {})
    with explaining(f"{folder} can't be written", "Check the cache's folder, and the disk."):
        write_atomically(folder / "Pulumi.json", json.dumps(content))
    return Project(
        project.scope, project.name, folder / "Pulumi.json", project.runtime, folder, backend_url=url
    )


def _check_none_has_moved(estate: Estate, stacks: list[Stack]) -> None:
    """Refuse an entry for a project that has only moved. Pulumi knows a stack by its project's name."""
    references = References(estate)
    for stack in stacks:
        if twins := references.twins(stack):
            raise PipelineError(
                f"{CONFIG_FILE}: under removed, {stack.id} is the same stack as {some(twins)}, since both "
                f"projects are called {stack.project.name}.",
                "A folder that has moved needs no entry. Remove it.",
            )
