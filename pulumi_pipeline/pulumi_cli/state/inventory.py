"""What is deployed: states and histories, each read once, side by side, and only when asked for."""

import threading
from collections.abc import Callable, Collection, Iterable, Sequence
from datetime import datetime, timedelta
from functools import partial
from itertools import count, takewhile

from msgspec import Struct

from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.backend import backend_folder, backend_identity, is_cloud
from pulumi_pipeline.pulumi_cli.listing import Listing, read_listing
from pulumi_pipeline.pulumi_cli.names import full_name, known_organization, list_backend
from pulumi_pipeline.pulumi_cli.state.export import Deployment, Summary, export, summarize
from pulumi_pipeline.pulumi_cli.state.history import History
from pulumi_pipeline.system.cache import recall, store
from pulumi_pipeline.system.parallel import parallel_map

# Listing a backend costs more than reading this many states.
_FEWEST_TO_LIST = 4
# The cache's name for a summary. Change it with any field whose default would be a wrong answer.
_SUMMARY = "summary-3"
# History drops the fraction of an update's last second, and Pulumi may write the state once more after that.
_LATEST_OWN_WRITE = timedelta(seconds=1.5)

# The time of a state's last update, and how many resources it has.
_Version = tuple[datetime, int | None]
# A backend, and the variables that it is reached with.
_Login = tuple[str, frozenset[tuple[str, str]]]


class _Cached(Struct):
    version: _Version
    summary: Summary


def by_backend(stacks: Iterable[Stack]) -> list[list[Stack]]:
    """Stacks grouped by the backend, and the credentials, that reach them."""
    return list(grouped((_login(each), each) for each in stacks).values())


def _login(stack: Stack) -> _Login:
    return backend_identity(stack), frozenset(stack.env.items())


class Inventory:
    def __init__(self) -> None:
        self._summaries: dict[str, Summary | PipelineError] = {}
        self._states: dict[str, tuple[Summary, Deployment]] = {}
        self._histories: dict[str, History] = {}
        self._one_reader: dict[str, threading.Lock] = {}
        self.times_forgotten = 0
        # Each with the value of `times_forgotten` when it was asked for.
        self._listings: dict[_Login, tuple[int, Listing]] = {}

    def history(self, stack: Stack) -> History:
        return self._histories.setdefault(stack.id, History(stack))

    def summary(self, stack: Stack) -> Summary:
        """Raises for a state that can't be read, which must never pass for an empty one."""
        # Another step's turn may forget it in between.
        with self._one_reader.setdefault(stack.id, threading.Lock()):
            while (found := self._summaries.get(stack.id)) is None:
                self.load([stack])
        if isinstance(found, PipelineError):
            raise found
        return found

    def state(self, stack: Stack) -> Deployment:
        """Return the whole state, with its secrets revealed if we hold the key.

        It is read again only once the stack's summary has changed.
        """
        summary = self.summary(stack)
        if (kept := self._states.get(stack.id)) and kept[0] == summary:
            return kept[1]
        state = (export(stack) if summary.resources else None) or Deployment()
        if any(
            b'"ciphertext"' in bytes(raw) for each in state.resources for raw in (each.inputs, each.outputs)
        ):
            revealed = attempt(lambda: export(stack, reveal=True))
            state = revealed if isinstance(revealed, Deployment) else state
        self._states[stack.id] = summary, state
        return state

    def has_unrecorded_write(self, stack: Stack) -> bool:
        """Tell whether the state was written by something other than an update that has ended.

        A self-managed backend writes history only when an update ends, so a killed one leaves no other sign.
        Pulumi Cloud records every update as it starts, and an edited state as an `import`.
        """
        written, history = self.summary(stack).written, self.history(stack)
        if is_cloud(stack):
            since = takewhile(lambda update: update.kind not in ("update", "destroy"), history)
            return any(update.kind == "import" for update in since)
        newest = history.newest()
        return bool(written and newest and datetime.fromisoformat(written) >= newest.time + _LATEST_OWN_WRITE)

    def was_refreshed_blindly(self, stack: Stack) -> bool:
        """Tell whether a refresh since the last update may have written over the only sign of a killed one.

        Our own refresh looks for that sign first, and records what it found. A bare one doesn't.
        """
        since = takewhile(lambda update: update.kind not in ("update", "destroy"), self.history(stack))
        return not is_cloud(stack) and any(
            update.kind == "refresh"
            and not update.is_annotation
            and (not update.run or update.run.hides_write)
            for update in since
        )

    def known(self, stack: Stack) -> Summary | None:
        found = self._summaries.get(stack.id)
        return found if isinstance(found, Summary) else None

    def forget(self, stack: Stack) -> None:
        """Read the stack from the backend again when it is next asked for."""
        self._summaries.pop(stack.id, None)
        self._histories.pop(stack.id, None)
        self.times_forgotten += 1

    def listing(self, stack: Stack) -> Listing:
        """List all the stacks in this one's backend. The answer is kept until any stack is forgotten."""
        changes = self.times_forgotten
        if (found := self._kept_listing(stack)) is None:
            found = list_backend(stack)
            store(_size_key(stack), len(found))
            self._listings[_login(stack)] = changes, found
        return found

    def _kept_listing(self, stack: Stack) -> Listing | None:
        changes, listing = self._listings.get(_login(stack), (None, None))
        return listing if changes == self.times_forgotten else None

    def list_projects(self, stack: Stack, projects: Collection[str], ours: int) -> Listing:
        """List at least these projects' stacks in this one's backend, of which about `ours` are known.

        Listing a bucket downloads each state that is listed, and most of them may be other teams'.
        """
        size = recall(_size_key(stack), int)
        is_cheap = is_cloud(stack) or backend_folder(stack) or (size is not None and 2 * ours >= size)
        if is_cheap or self._kept_listing(stack) is not None:
            return self.listing(stack)
        first, *others = sorted(projects)
        found = read_listing(stack, first)
        # The legacy layout has no projects, so that was all.
        if all(row.has_project for rows in found.values() for row in rows):
            for listing in parallel_map(partial(read_listing, stack), others):
                if isinstance(listing, PipelineError):
                    raise listing
                found |= listing
        return found

    def load(
        self,
        stacks: Iterable[Stack],
        *,
        afresh: bool = False,
        progress: Callable[[int, int], None] = lambda done, total: None,
    ) -> None:
        """Read these stacks' summaries side by side, from the cache where a listing shows no change.

        With `afresh`, those already read are replaced in one go. Forgetting them would leave other threads to
        read them one by one. `progress` is told how many states have been read, and of how many.
        """
        wanted = [stack for stack in stacks if afresh or stack.id not in self._summaries]
        if not wanted:
            return
        versions: dict[str, _Version] = {}
        groups = [
            each for each in by_backend(wanted) if self._kept_listing(each[0]) or _is_worth_listing(each)
        ]
        for listed in parallel_map(lambda group: _versions(group, self.listing(group[0])), groups):
            versions |= listed if isinstance(listed, dict) else {}
        found: dict[str, Summary | PipelineError] = {
            stack.id: summary for stack in wanted if (summary := _cached(stack, versions.get(stack.id)))
        }
        unread, done = [stack for stack in wanted if stack.id not in found], count()

        def read(stack: Stack) -> Summary:
            progress(next(done), len(unread))
            return _read(stack, versions.get(stack.id))

        found.update(zip((stack.id for stack in unread), parallel_map(read, unread), strict=True))
        self._summaries.update(found)
        for name in found if afresh else ():
            self._histories.pop(name, None)


def _is_worth_listing(group: Sequence[Stack]) -> bool:
    """A listing says which cached states still hold. But a self-managed backend's reads all of its states."""
    if len(group) < _FEWEST_TO_LIST or is_cloud(group[0]):
        return len(group) >= _FEWEST_TO_LIST
    cached = sum(recall(cache_key(_SUMMARY, stack), _Cached) is not None for stack in group)
    return cached > 0 and 2 * cached >= (recall(_size_key(group[0]), int) or 0)


def _size_key(stack: Stack) -> str:
    return f"size {backend_identity(stack)}"


def _versions(group: Sequence[Stack], listing: Listing) -> dict[str, _Version]:
    """The last update of each stack that the listing names beyond doubt. The rest are simply read."""
    rows = {row.name: row for alike in listing.values() for row in alike}
    found = {}
    for stack in group:
        organization = known_organization(stack) if is_cloud(stack) else "organization"
        row = rows.get(f"{organization}/{stack.project.name}/{stack.name}") or rows.get(stack.name)
        if row and row.last_update and not row.update_in_progress:
            found[stack.id] = row.last_update, row.resource_count
    return found


def cache_key(fact: str, stack: Stack) -> str:
    return f"{fact} {backend_identity(stack)} {stack.project.name} {full_name(stack)}"


def _cached(stack: Stack, version: _Version | None) -> Summary | None:
    cached = attempt(lambda: recall(cache_key(_SUMMARY, stack), _Cached)) if version else None
    return cached.summary if isinstance(cached, _Cached) and cached.version == version else None


def _read(stack: Stack, version: _Version | None) -> Summary:
    key = cache_key(_SUMMARY, stack)
    summary = summarize(export(stack))
    if summary.written and not is_cloud(stack):
        # What a listing would say of it, which gives the time to the millisecond.
        written = datetime.fromisoformat(summary.written)
        version = written.replace(microsecond=written.microsecond // 1000 * 1000), summary.resources
    if version and summary.exists:
        store(key, _Cached(version, summary))
    return summary
