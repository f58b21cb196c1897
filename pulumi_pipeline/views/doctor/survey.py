"""Reads the backends and states once, for all of the checks."""

from collections.abc import Collection, Iterable
from itertools import takewhile

from msgspec import Struct

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Project, Stack
from pulumi_pipeline.model.request import Selection
from pulumi_pipeline.pulumi_cli.backend import backend_identity, is_cloud
from pulumi_pipeline.pulumi_cli.cli import find_pulumi
from pulumi_pipeline.pulumi_cli.event_types import REFERENCE_TYPE, name_in
from pulumi_pipeline.pulumi_cli.listing import Listing, read_listing
from pulumi_pipeline.pulumi_cli.names import list_backend
from pulumi_pipeline.pulumi_cli.state.claims import Claims, claims_in
from pulumi_pipeline.pulumi_cli.state.export import Deployment, export
from pulumi_pipeline.pulumi_cli.state.history import History
from pulumi_pipeline.pulumi_cli.state.inventory import by_backend
from pulumi_pipeline.system.parallel import parallel_map
from pulumi_pipeline.workspace.graph.selection import named_steps
from pulumi_pipeline.workspace.pipeline import Pipeline


class State(Struct, frozen=True):
    """What the checks need of a state. The rest is dropped, to keep memory use low."""

    unfinished: tuple[str, ...]
    references: tuple[str, ...]
    claims: Claims
    # By name, each import id that isn't its resource's id, if a refresh since the last apply may be why.
    stale_import_ids: dict[str, str] = {}


class Backend(Struct, frozen=True):
    """One backend, as one set of credentials sees it."""

    stacks: list[Stack]
    listing: Listing | PipelineError

    @property
    def name(self) -> str:
        return backend_identity(self.stacks[0]) or "Pulumi's backend"


class Survey:
    """The listings and states that the checks share.

    `stacks` are the selected ones. `compared` adds those of other scopes, since cycles and shared resources
    cross scopes.
    """

    def __init__(self, pipeline: Pipeline, selection: Selection, steps: Collection[str]) -> None:
        self.pipeline = pipeline
        self.steps = set(steps)
        self.stacks = [stack for stack in pipeline.stacks.values() if stack.id in self.steps]
        self.is_whole_estate = selection.scope is None and (selection.is_empty or selection.all)
        scopes = {stack.scope for stack in self.stacks}
        projects = pipeline.estate.projects.values()
        self.projects = [project for project in projects if self.is_whole_estate or project.scope in scopes]
        named = {*steps, *named_steps(pipeline.index, Selection(stacks=selection.stacks))} if steps else ()
        self.compared = [stack for stack in pipeline.stacks.values() if stack.id in named]

        groups = by_backend([*self.compared, *_placeholder_stacks(self.projects, self.compared)])
        listings = parallel_map(self._list, groups)
        self.backends = list(map(Backend, groups, listings))
        self.states: dict[str, State] = {}
        self.errors: dict[str, PipelineError] = {}
        # A role may be allowed to read its stacks and not to list them, so each is tried regardless.
        for stack, state in zip(self.compared, parallel_map(_read, self.compared), strict=True):
            if isinstance(state, PipelineError):
                self.errors[stack.id] = state
            else:
                self.states[stack.id] = state

    def _list(self, group: list[Stack]) -> Listing:
        find_pulumi(group[0])
        if self.is_whole_estate or is_cloud(group[0]):
            return list_backend(group[0])
        # Listing a bucket downloads each state, so only the selected projects are listed.
        projects = sorted({project.name for project in self.projects})
        return {name: rows for each in projects for name, rows in read_listing(group[0], each).items()}

    def unread(self, stacks: Iterable[Stack]) -> list[str]:
        return [stack.id for stack in stacks if stack.id in self.errors]

    def selected_in(self, backend: Backend) -> list[Stack]:
        return [stack for stack in backend.stacks if stack.id in self.steps]


def _placeholder_stacks(projects: list[Project], stacks: list[Stack]) -> list[Stack]:
    """Make a nameless stack for each project that has no stack file, so that its backend is listed too."""
    scopes, reached = {stack.scope for stack in stacks}, set(map(backend_identity, stacks))
    nameless = (Stack(project.scope, "", project) for project in projects if project.scope not in scopes)
    # Where `settings` choose each stack's backend, a project alone has none.
    return [stack for stack in nameless if not stacks or backend_identity(stack) not in reached | {""}]


def _read(stack: Stack) -> State:
    find_pulumi(stack)
    deployment = export(stack) or Deployment()
    references = tuple(each.id for each in deployment.resources if each.type == REFERENCE_TYPE)
    differing = {
        name_in(each.urn): each.import_id
        for each in deployment.resources
        if each.import_id not in ("", each.id)
    }
    stale = differing if differing and _was_refreshed_since_apply(stack) else {}
    return State(deployment.unfinished, references, claims_in(deployment, stack.env), stale)


def _was_refreshed_since_apply(stack: Stack) -> bool:
    """Count any refresh, since Pulumi doesn't report a new id as a change."""
    since = takewhile(lambda each: each.kind != "update" or each.result != "succeeded", History(stack))
    return any(each.kind == "refresh" and not each.is_annotation for each in since)
