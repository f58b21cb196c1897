"""Adds to a pipeline the stacks that have no file, where a selection names them or follows edges."""

import re
from collections.abc import Iterable, Iterator
from functools import partial

from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError, attempt, did_you_mean
from pulumi_pipeline.model.ids import STACK_NAME, matches_any, matches_scope, scope_of, stack_of
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.request import Selection
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.repository.commits import resolve
from pulumi_pipeline.system.parallel import parallel_map
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE
from pulumi_pipeline.workspace.discovery.backend_stacks import BackendStacks
from pulumi_pipeline.workspace.graph.references import References
from pulumi_pipeline.workspace.graph.selection import is_within, named_steps, unmatched_patterns
from pulumi_pipeline.workspace.pipeline import Pipeline

# Listing a bucket downloads every state in it, so a few stacks are asked for by name.
_MOST_ASKED_BY_NAME = 3


def with_named(
    pipeline: Pipeline, inventory: Inventory, selection: Selection, reviewed: Iterable[str] = ()
) -> Pipeline:
    """The backend is asked only for a name that matches no step. `reviewed` is a plan's step ids."""
    known = pipeline.stacks.keys() | pipeline.python.keys()
    patterns = [*unmatched_patterns(pipeline.index, selection), *sorted(set(reviewed) - known)]
    wanted = [
        (project, stack_of(pattern))
        for pattern in patterns
        for scope, project in pipeline.estate.projects.items()
        if matches_scope(scope_of(pattern), scope) and not project.problem
    ]
    if not wanted:
        return pipeline
    search = BackendStacks(pipeline.estate, inventory, selection)
    if len(wanted) <= _MOST_ASKED_BY_NAME and all(re.fullmatch(STACK_NAME, name) for _, name in wanted):
        candidates = (stack for project, name in wanted for stack in search.new_stacks(project.name, name))
        stacks, problems = search.existing(candidates), []
    else:
        found = search.of_projects({project.scope: project for project, _ in wanted}.values())
        stacks, problems = found.stacks, list(found.unlisted.values())
    named = [stack for stack in stacks if matches_any(patterns, stack.id)]
    summaries = (attempt(partial(inventory.summary, stack)) for stack in named)
    problems += (each for each in summaries if isinstance(each, PipelineError))
    if problems:
        raise PipelineError(
            f"No step matches {some(map(repr, patterns))}, and the backend can't be asked for it: "
            f"{problems[0].message}",
            did_you_mean(patterns[0], known) or problems[0].hint,
        )
    for stack in named:
        _check_one_owner(pipeline, search, stack)
    return pipeline.with_stacks(named)


def _check_one_owner(pipeline: Pipeline, search: BackendStacks, stack: Stack) -> None:
    """With no file, only its project's name says whose a stack is, and a copied project may share that."""
    alike = {each.id: each for each in search.new_stacks(stack.project.name, stack.name)}
    if twins := References(replace(pipeline.estate, stacks=alike)).twins(stack):
        raise PipelineError(
            f"{stack.id} has no stack file, and could as well be {some(twins)}: their projects are all "
            f"called {stack.project.name}.",
            f"Name the one that it is under `stacks` in {CONFIG_FILE}, or give a project another name.",
        )


def _with_producers(pipeline: Pipeline, inventory: Inventory, selection: Selection) -> Pipeline:
    """Add the stacks with no file that the selected steps' states read, if this repository deployed them."""
    named = (step for step in named_steps(pipeline.index, selection) if is_within(selection, step))
    level = pipeline.stacks_among(named)
    while level:
        inventory.load(level)
        search = BackendStacks(pipeline.estate, inventory, selection)
        candidates = {
            each.id: each for stack in level for each in _read_by(stack, pipeline, inventory, search)
        }
        found = search.existing(candidates.values())
        are_ours = parallel_map(partial(_was_deployed_from_here, pipeline, inventory), found)
        level = [stack for stack, is_ours in zip(found, are_ours, strict=True) if is_ours is True]
        pipeline = pipeline.with_stacks(level)
    return pipeline


def _read_by(
    reader: Stack, pipeline: Pipeline, inventory: Inventory, search: BackendStacks
) -> Iterator[Stack]:
    """Yield each stack of our projects that is no step, and that a reference in this state must mean."""
    summary = inventory.known(reader)
    for name in summary.references if summary else ():
        if not pipeline.references.candidates(reader, name):
            *qualifiers, stack = name.split("/")
            alike = search.new_stacks(qualifiers[1] if len(qualifiers) == 2 else reader.project.name, stack)
            references = References(replace(pipeline.estate, stacks={each.id: each for each in alike}))
            found = references.candidates(reader, name)
            yield from found if len(found) == 1 else ()


def _was_deployed_from_here(pipeline: Pipeline, inventory: Inventory, stack: Stack) -> bool:
    """Tell by its last update. Another repository may have a project of that name, or its config."""
    last, git = inventory.history(stack).last_change(), pipeline.git
    if not (last and git and last.commit.isalnum() and resolve(git, last.commit)):
        return False
    return last.digests is not None or not last.config_keys


def with_unnamed(pipeline: Pipeline, inventory: Inventory, selection: Selection, verb: str) -> Pipeline:
    """Add the stacks that only an edge can bring into a run, and that its order holds through."""
    if selection.pending:
        pipeline = _with_producers(pipeline, inventory, selection)
    estate, search = pipeline.estate, BackendStacks(pipeline.estate, inventory, selection)
    if selection.downstream or verb == "destroy":
        found = search.beside(stack for stack in estate.stacks.values() if is_within(selection, stack.id))
    elif selection.upstream:
        found = search.of_projects(estate.projects[scope] for scope in estate.scopes_in_use())
    else:
        return pipeline
    # Without either flag, it is for `output-in-use` to say that it couldn't check.
    for error in found.unlisted.values() if selection.downstream or selection.upstream else ():
        raise PipelineError(
            f"The backend's stacks can't be listed, so their edges are unknown: {error.message}", error.hint
        )
    return pipeline.with_stacks(found.stacks, unnamed=True)
