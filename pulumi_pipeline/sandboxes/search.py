"""Finds the sandboxes in the backends. It needs neither their branches nor their projects."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime
from functools import partial

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.ids import matches_any
from pulumi_pipeline.model.layout import Project, Stack
from pulumi_pipeline.model.sandbox import Copy, Record, copy_name, split_copy_name
from pulumi_pipeline.pulumi_cli.backend import backend_folder, backend_identity, backend_url, is_cloud
from pulumi_pipeline.pulumi_cli.listing import Listed, Listing
from pulumi_pipeline.pulumi_cli.names import list_backend
from pulumi_pipeline.pulumi_cli.state.history import History
from pulumi_pipeline.pulumi_cli.state.inventory import by_backend
from pulumi_pipeline.pulumi_cli.stub_project import write_stub_project
from pulumi_pipeline.repository.git import Git, find_root
from pulumi_pipeline.repository.remote import remote_url
from pulumi_pipeline.sandboxes.copies import record_of
from pulumi_pipeline.system.cache import cache_directory
from pulumi_pipeline.system.parallel import parallel_map
from pulumi_pipeline.workspace.discovery.estate import Estate, stack_in

_LONG_AGO = datetime.min.replace(tzinfo=UTC)


class Sandbox(Struct, frozen=True):
    name: str
    # Each has its base's id.
    copies: tuple[Stack, ...] = ()
    who: str = ""
    created: datetime | None = None
    until: datetime | None = None

    @property
    def expired(self) -> bool:
        return self.until is not None and self.until <= datetime.now(UTC)


def find_sandboxes(estate: Estate, name: str | None = None, beside: Iterable[Stack] = ()) -> list[Sandbox]:
    """Return this estate's sandboxes, or only the one called `name`. Raise if one may have been missed.

    It searches the backends of the stacks in `beside`, or by default all that the estate uses.
    """
    askers = [group[0] for group in by_backend(list(beside) or _in_each_backend(estate))]
    copies: list[Stack] = []
    for asker, listing in zip(askers, parallel_map(list_backend, askers), strict=True):
        found = [listing] if isinstance(listing, PipelineError) else copies_in(estate, asker, listing, name)
        for each in found:
            if isinstance(each, PipelineError):
                problem = f"The sandboxes in {backend_identity(asker)} can't be read: {each.message}"
                raise PipelineError(problem, each.hint)
            copies.append(each)
    by_name: dict[str, dict[str, Stack]] = defaultdict(dict)
    repository = repository_of(estate) if copies else ""
    for stack in copies:
        assert stack.sandbox
        record = stack.sandbox.record
        if (record.created and record.repository == repository) or _is_owned(estate, stack):
            by_name[record.sandbox].setdefault(stack.id, stack)
    return [_sandbox_of(each, tuple(by_name[each].values())) for each in sorted(by_name)]


def _sandbox_of(name: str, copies: tuple[Stack, ...]) -> Sandbox:
    """Build a sandbox from its copies. The newest record that has an owner or an expiry gives those."""
    records = [stack.sandbox.record for stack in copies if stack.sandbox]
    newest_first = sorted(records, key=lambda record: record.updated or _LONG_AGO, reverse=True)
    who = next((record.who for record in newest_first if record.who), "")
    created = min((record.created for record in records if record.created), default=None)
    until = next((record.until for record in newest_first if record.until), None)
    return Sandbox(name, copies, who, created, until)


def copies_in(
    estate: Estate, asker: Stack, listing: Listing, name: str | None = None
) -> list[Stack | PipelineError]:
    """Return the copies in a listing of `asker`'s backend, other repositories' too.

    A copy that can't be read is returned as its error.
    """
    steps = {(stack.project.name, stack.name) for stack in estate.stacks.values() if not stack.sandbox}
    rows = [
        (project, row)
        for (project, stack), alike in sorted(listing.items())
        if (halves := split_copy_name(stack)) and name in (None, halves[1]) and (project, stack) not in steps
        for row in alike
    ]
    found = parallel_map(lambda each: _read_copy(estate, asker, *each), rows)
    return [each for each in found if each is not None]


def is_copy(stack: Stack) -> bool:
    """Tell whether a stack that is known only by its name is a sandbox's copy, by reading its history."""
    if not split_copy_name(stack.name):
        return False
    return isinstance(attempt(lambda: record_of(History(stack), stack.name)), Record)


def as_copy(base: Stack, record: Record) -> Stack:
    return replace(base, name=copy_name(base.name, record.sandbox), sandbox=Copy(record, base.name))


def repository_of(estate: Estate) -> str:
    """Return `owner/name` for origin, which is the same whatever protocol and credentials a clone uses."""
    url = remote_url(Git(estate.root)) if find_root(estate.root) else None
    if not url:
        return ""
    path = re.split("[?#]", url)[0] if ":" in url else os.path.realpath(estate.root / url)
    return "/".join(re.split("[/:@]", path.rstrip("/").removesuffix(".git"))[-2:]).lower()


def _in_each_backend(estate: Estate) -> Iterator[Stack]:
    """Give at least one stack in each backend that may have a copy.

    A backend with only protected stacks is left out: those have no copies, and few people may list it.
    """
    config = estate.config
    stacks = [each for each in estate.stacks.values() if not matches_any(config.protected_stacks, each.id)]
    scopes = {stack.scope for stack in stacks}
    stacks += [
        stack_in(config, project, "") for scope, project in estate.projects.items() if scope not in scopes
    ]
    readable = [stack for stack in stacks if not stack.project.problem]
    # With no backend at all, asking one gives the error that says so.
    return iter([stack for stack in readable if backend_url(stack)] or readable[:1])


def _is_owned(estate: Estate, copy: Stack) -> bool:
    owned = estate.config.owned_stacks
    return copy.project == estate.projects.get(copy.scope) and (not owned or matches_any(owned, copy.id))


def _read_copy(estate: Estate, asker: Stack, project: str, row: Listed) -> Stack | None:
    """Return the copy that a row of the listing stands for, or None if it is a real stack."""
    name = row.name.rpartition("/")[2]
    base, sandbox = split_copy_name(name) or ("", "")
    as_stack = partial(_as_stack, estate, asker, row.organization if is_cloud(asker) else None)
    guess = as_stack(Record(sandbox=sandbox, project=project, scope=project, base=base))
    history = History(guess)
    if record := record_of(history, name):
        return as_stack(record)
    # A run that was killed as it created the copy left it empty, and with no record.
    return None if row.resource_count or history.newest() else guess


def _as_stack(estate: Estate, asker: Stack, organization: str | None, record: Record) -> Stack:
    """Return the copy as a stack of the project that it was made from, or of a stub if that is gone."""
    namesakes = (
        each for each in estate.projects.values() if each.name == record.project and not each.problem
    )
    for project in sorted(namesakes, key=lambda each: each.scope != record.scope):
        base = stack_in(estate.config, project, record.base, needs_file=False)
        if backend_identity(base) == backend_identity(asker):
            return as_copy(replace(base, organization=organization), record)
    folder = cache_directory() / "projects" / record.project
    project = Project(record.scope, record.project, folder / "Pulumi.yaml", asker.project.runtime, folder)
    base = stack_in(estate.config, project, record.base, needs_file=False)
    # Its login to the backend is the asker's, but never its login to a cloud.
    login = {name: value for name, value in asker.env.items() if name.startswith("PULUMI_")}
    url = f"file://{path}" if (path := backend_folder(asker)) else backend_url(asker)
    base = replace(base, organization=organization, env={**login, **base.env, "PULUMI_BACKEND_URL": url})
    folder.mkdir(parents=True, exist_ok=True)
    write_stub_project(base, folder)
    return as_copy(base, record)
