"""Finds the stacks that share a backend with the pipeline's, and are none of its steps.

They are in another repository or organization, have no file, or are under `exclude`. We only read them.
"""

from collections.abc import Callable, Collection, Iterable, Sequence
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.layout import Project, Stack
from pulumi_pipeline.pulumi_cli.backend import backend_identity, is_cloud, is_legacy
from pulumi_pipeline.pulumi_cli.listing import Listing
from pulumi_pipeline.pulumi_cli.names import organization_of
from pulumi_pipeline.pulumi_cli.service_readers import readers_in_service
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory, by_backend
from pulumi_pipeline.sandboxes.search import is_copy
from pulumi_pipeline.system.parallel import parallel_map
from pulumi_pipeline.workspace.discovery.estate import stack_in
from pulumi_pipeline.workspace.pipeline import Pipeline

# The one organization of a self-managed backend.
_ORGANIZATION = "organization"
# Progress is shown each time that so many more states have been read.
_PROGRESS_STEP = 50


class Outside(Struct, frozen=True):
    """What a search found beside the pipeline's steps."""

    stacks: dict[str, Stack] = {}
    # For each stack that Pulumi Cloud named as a reader, the stacks that it reads, and those it may read
    # because the service had no answer for them.
    reads: dict[str, set[str]] = {}
    # By backend, why it couldn't be listed.
    unlisted: dict[str, PipelineError] = {}


class OutsideStacks:
    """Gives each such stack one id: `<scope>/<stack>` in a project of ours, and otherwise its full name."""

    def __init__(self, pipeline: Pipeline, inventory: Inventory) -> None:
        self._pipeline = pipeline
        self._inventory = inventory
        projects = pipeline.estate.projects.values()
        self._projects = grouped((each.name, each) for each in projects if not each.problem)
        # A removed stack's project may be gone, and a sandbox's copy stands in for its base.
        steps = (*pipeline.stacks.values(), *pipeline.real_stacks.values())
        self._steps = grouped((each.name, each) for each in steps)
        self._named: dict[tuple[str, str], Stack | None] = {}
        self._backend_of: dict[str, str] = {}
        self._is_copy: dict[str, bool] = {}
        self._service_said: dict[str, list[str]] = {}

    def named(self, reader: Stack, name: str) -> Stack | None:
        """Return the stack that a name means in the reader's backend, unless it is a step or is invalid."""
        *qualifiers, stack = name.split("/")
        if len(qualifiers) > 2 or not all((*qualifiers, stack)) or (len(qualifiers) < 2 and is_cloud(reader)):
            return None
        if len(qualifiers) < 2:
            is_bare = is_legacy(reader) or (self.is_foreign(reader) and not reader.organization)
            name = stack if is_bare else f"{_ORGANIZATION}/{reader.project.name}/{stack}"
        return self._stack(reader, name)

    def is_foreign(self, stack: Stack) -> bool:
        """Tell whether a stack belongs to none of this repository's projects."""
        return stack.id in self._backend_of

    def _stack(self, asker: Stack, name: str) -> Stack | None:
        key = backend_identity(asker), name
        if key not in self._named:
            ours = self._in_our_projects(asker, name)
            is_step = any(each.id in self._pipeline.stacks for each in ours)
            self._named[key] = None if is_step else ours[0] if ours else self._foreign(asker, name)
        return self._named[key]

    def _in_our_projects(self, asker: Stack, name: str) -> list[Stack]:
        *qualifiers, stack = name.split("/")
        # In a backend's legacy layout a name has no project.
        found = self._steps.get(stack, [])
        if qualifiers:
            config, projects = self._pipeline.config, self._projects.get(qualifiers[1], [])
            found = [each for each in found if each.project.name == qualifiers[1]]
            found += [stack_in(config, each, stack, needs_file=False) for each in projects]
        return [
            each
            for each in found
            if backend_identity(each) == backend_identity(asker)
            and not (is_cloud(each) and attempt(partial(organization_of, each)) != qualifiers[0])
        ]

    def _foreign(self, asker: Stack, name: str) -> Stack:
        """Make a stack that Pulumi is asked about by its full name, from the asker's folder and login."""
        *qualifiers, stack = name.split("/")
        organization, project = qualifiers or (None, "")
        backend, scope = backend_identity(asker), "/".join(qualifiers) or _ORGANIZATION
        # A step, or a stack of another backend, may have that id.
        if scope in self._pipeline.estate.projects or (
            self._backend_of.setdefault(f"{scope}/{stack}", backend) != backend
        ):
            scope = f"{backend}/{scope}"
        self._backend_of[f"{scope}/{stack}"] = backend
        ours = asker.project
        theirs = Project(scope, project, ours.file, "", ours.directory, backend_url=ours.backend_url)
        return Stack(f"{scope}/{stack}", stack, theirs, organization, asker.env, needs_file=False)

    def search(self, ours: Iterable[Stack], *, only_readers: bool = True) -> Outside:
        """Find the deployed stacks in the backends of these steps, and read none of their states yet.

        With `only_readers`, Pulumi Cloud is asked for those that read the steps, directly or through others.
        Any other backend can only list them all.
        """
        found = Outside()
        steps = grouped((backend_identity(each), each) for each in ours if not each.project.problem)
        for backend, stacks in steps.items():
            if only_readers and is_cloud(stacks[0]) and self._ask_service(stacks, found):
                continue
            if problem := self._list(stacks, found):
                found.unlisted[backend] = problem
        unchecked = [each for each in found.stacks.values() if each.id not in self._is_copy]
        for stack, answer in zip(unchecked, parallel_map(is_copy, unchecked), strict=True):
            self._is_copy[stack.id] = answer is True
        # A sandbox never stands in the way of its base.
        return replace(found, stacks={id: each for id, each in found.stacks.items() if not self._is_copy[id]})

    def _ask_service(self, ours: Sequence[Stack], found: Outside) -> bool:
        """Add the readers that the service names, a level at a time. Return whether it answered for all."""
        level = list(ours)
        while level:
            level = [each for each in self._loaded(level) if self._has_resources(each)]
            unasked = [each for each in level if each.id not in self._service_said]
            for stack, names in zip(unasked, parallel_map(readers_in_service, unasked), strict=True):
                if not isinstance(names, PipelineError):
                    self._service_said[stack.id] = names
            producers, level = level, []
            for producer in producers:
                for name in self._service_said.get(producer.id, ()):
                    if reader := self.named(producer, name):
                        level += [] if reader.id in found.stacks else [reader]
                        found.stacks[reader.id] = reader
                        found.reads.setdefault(reader.id, set()).add(producer.id)
            if unanswered := {each.id for each in producers} - self._service_said.keys():
                for reader_id, reads in found.reads.items():
                    reads |= {*unanswered, *(each.id for each in level)} - {reader_id}
                return False
        return True

    def _loaded(self, stacks: list[Stack]) -> list[Stack]:
        self._inventory.load(stacks)
        return stacks

    def _has_resources(self, stack: Stack) -> bool:
        summary = attempt(partial(self._inventory.summary, stack))
        return not isinstance(summary, PipelineError) and summary.resources > 0

    def _list(self, ours: Sequence[Stack], found: Outside) -> PipelineError | None:
        """Add each listed stack that has resources. On Pulumi Cloud, each login may see others."""
        problem = None
        for asker, *_ in by_backend(ours):
            listing: Listing | PipelineError = attempt(partial(self._inventory.listing, asker))
            if isinstance(listing, PipelineError):
                problem = listing
                continue
            rows = (row for alike in listing.values() for row in alike)
            stacks = (
                self._stack(asker, row.name) for row in rows if row.resource_count or row.update_in_progress
            )
            found.stacks.update((each.id, each) for each in stacks if each)
            if not is_cloud(asker):
                return None
        return problem

    def forget_readers(self, stacks: Collection[str]) -> None:
        """Have the next search ask Pulumi Cloud again who reads these."""
        for stack in stacks:
            self._service_said.pop(stack, None)

    def describe(self, stack: Stack) -> str:
        """Name a stack, with the repository and the person that its history has for its last update."""
        last = attempt(self._inventory.history(stack).last_change)
        if last is None or isinstance(last, PipelineError):
            return stack.id
        who = f"last deployed by {last.deployer}" if last.deployer else ""
        # Bare Pulumi doesn't record who ran it.
        who = who or (f"last deployed from {last.author}'s commit" if last.author else "")
        facts = ", ".join(filter(None, (last.repository and f"in {last.repository}", who)))
        return f"{stack.id} ({facts})" if facts else stack.id


def progress_to(say: Callable[[str], None]) -> Callable[[int, int], None]:
    """Return a listener for `Inventory.load` that speaks now and then, if there are many states to read."""

    def tell(done: int, total: int) -> None:
        if total >= _PROGRESS_STEP and done % _PROGRESS_STEP == 0:
            say(f"Reading the backend's other stacks: {done:,} of {total:,}.")

    return tell
