"""Finds the stacks that a backend has for the estate's projects, and that no file or config key names."""

from collections.abc import Collection, Iterable, Iterator
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.ids import matches_any, stack_of
from pulumi_pipeline.model.layout import Project, Stack
from pulumi_pipeline.model.request import Selection
from pulumi_pipeline.pulumi_cli.backend import backend_identity, backend_url
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory, by_backend
from pulumi_pipeline.sandboxes.search import copies_in, is_copy
from pulumi_pipeline.system.parallel import parallel_map
from pulumi_pipeline.workspace.discovery.estate import Estate, stack_in
from pulumi_pipeline.workspace.graph.selection import is_within


class Found(Struct, frozen=True):
    stacks: list[Stack] = []
    # By backend, why it couldn't be listed.
    unlisted: dict[str, PipelineError] = {}
    # Sandboxes' copies are no steps.
    copies: list[Stack] = []


class BackendStacks:
    """Searches backends for stacks that aren't steps yet. It skips any that `Selection.within` leaves out."""

    def __init__(self, estate: Estate, inventory: Inventory, selection: Selection | None = None) -> None:
        self._estate = estate
        self._selection = selection or Selection()
        self._inventory = inventory
        self._named = grouped((project.name, project) for project in estate.projects.values())

    def of_projects(self, projects: Iterable[Project]) -> Found:
        """Find these projects' stacks in every backend that their project files or `settings` may choose."""
        config = self._estate.config
        names = sorted({"", *map(stack_of, config.settings)})
        readable = [project for project in projects if not project.problem]
        # These are no steps, so an error names the scope.
        examples = [
            replace(stack_in(config, each, name), id=each.scope) for each in readable for name in names
        ]
        one_per_backend = [stack for stack in examples if backend_url(stack)] or examples[:1]
        found = self.beside(one_per_backend, {project.name for project in readable})
        return Found([stack for stack in found.stacks if stack.project in readable], found.unlisted)

    def beside(self, stacks: Iterable[Stack], projects: Collection[str] = ()) -> Found:
        """Find the stacks in the same backends as these, since only there can their consumers be."""
        one_per_backend = [
            group[0] for group in by_backend(each for each in stacks if not each.project.problem)
        ]
        candidates: dict[str, Stack] = {}
        unlisted = {}
        copies: dict[tuple[str, str], Stack] = {}
        read_listing = partial(
            self._inventory.list_projects,
            projects=projects or set(self._named),
            ours=len(self._estate.stacks),
        )
        for example, listing in zip(
            one_per_backend, parallel_map(read_listing, one_per_backend), strict=True
        ):
            if isinstance(listing, PipelineError):
                unlisted[backend_identity(example)] = listing
                continue
            read = () if self._selection.within else copies_in(self._estate, example, listing)
            copies |= {(each.project.name, each.name): each for each in read if isinstance(each, Stack)}
            for project, name in (key for key in listing if key not in copies):
                for stack in self.new_stacks(project, name):
                    if backend_identity(stack) == backend_identity(example):
                        candidates[stack.id] = stack
        return Found(self.existing(candidates.values()), unlisted, list(copies.values()))

    def new_stacks(self, project_name: str, name: str) -> Iterator[Stack]:
        """Yield the stack of this name in each project of that name, unless it is a step or is excluded."""
        estate = self._estate
        stacks = [stack_in(estate.config, each, name, needs_file=False) for each in self._named[project_name]]
        taken = {
            backend_identity(stack)
            for stack in stacks
            if stack.id in estate.stacks or matches_any(estate.config.exclude, stack.id)
        }
        return (
            stack
            for stack in stacks
            if backend_identity(stack) not in taken
            and is_within(self._selection, stack.id)
            and not is_copy(stack)
        )

    def existing(self, candidates: Iterable[Stack]) -> list[Stack]:
        """Keep the candidates that the backend has, and any whose state can't be read, as it may exist."""
        stacks, found = list(candidates), {}
        self._inventory.load(stacks)
        for stack in stacks:
            summary = attempt(partial(self._inventory.summary, stack))
            if isinstance(summary, PipelineError) or (
                summary.exists and summary.project in ("", stack.project.name)
            ):
                found[stack.id] = stack
            elif summary.exists:
                # In a backend's legacy layout a name has no project, and only the state says whose it is.
                found |= {owned.id: owned for owned in self.new_stacks(summary.project, stack.name)}
        return [found[step] for step in sorted(found)]
