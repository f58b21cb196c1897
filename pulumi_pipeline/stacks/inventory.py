"""What is deployed: states and histories, each read once, side by side, and only when asked for."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

import msgspec
from msgspec import Struct

from pulumi_pipeline.model.errors import PipelineError, StepFailed, attempt
from pulumi_pipeline.model.interrupt import interruptible
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.stacks.backend import backend_identity
from pulumi_pipeline.stacks.cache import recall, store
from pulumi_pipeline.stacks.cli import NoSuchStack, ask, check_backend_has
from pulumi_pipeline.stacks.history import History
from pulumi_pipeline.stacks.state import Summary, export, summarize

T = TypeVar("T")
R = TypeVar("R")

_READERS = 8
# Listing a backend costs more than reading this many states.
_FEWEST_TO_LIST = 4


class Listed(Struct, frozen=True, rename="camel"):
    """One row of `pulumi stack ls`."""

    name: str
    last_update: str = ""
    resource_count: int | None = None
    update_in_progress: bool = False


class _Cached(Struct):
    version: Listed
    summary: Summary


def side_by_side(read: Callable[[T], R], items: Iterable[T]) -> list[R | PipelineError]:
    """Each item's answer or its error, so that one that can't be read doesn't hide the rest."""
    with ThreadPoolExecutor(_READERS) as pool:
        return list(pool.map(interruptible(lambda item: attempt(lambda: read(item))), items))


def by_backend(stacks: Iterable[Stack]) -> list[list[Stack]]:
    """Stacks grouped by the backend, and the credentials, that reach them."""
    groups = defaultdict(list)
    for stack in stacks:
        groups[backend_identity(stack), tuple(sorted(stack.env.items()))].append(stack)
    return list(groups.values())


def list_backend(stack: Stack) -> dict[tuple[str, str], list[Listed]]:
    """Every stack in this one's backend, by project and stack name."""
    try:
        check_backend_has(stack)
        rows = msgspec.json.decode(ask(stack, "stack", "ls", "--all", "--json"), type=list[Listed] | None)
    except NoSuchStack:
        return {}
    except msgspec.MsgspecError as error:
        raise StepFailed(f"The list of stacks isn't in a form that we know: {error}") from None
    found = defaultdict(list)
    for row in rows or ():
        # Pulumi leaves out the project that it is run in.
        parts = row.name.split("/")
        found[parts[1] if len(parts) == 3 else stack.project.name, parts[-1]].append(row)
    return dict(found)


class Inventory:
    def __init__(self) -> None:
        self._summaries: dict[str, Summary | PipelineError] = {}
        self._histories: dict[str, History] = {}
        self.times_forgotten = 0

    def history(self, stack: Stack) -> History:
        return self._histories.setdefault(stack.id, History(stack))

    def summary(self, stack: Stack) -> Summary:
        """Raises for a state that can't be read, which must never pass for an empty one."""
        # Another step's turn may forget it in between.
        while (found := self._summaries.get(stack.id)) is None:
            self.load([stack])
        if isinstance(found, PipelineError):
            raise found
        return found

    def known(self, stack: Stack) -> Summary | None:
        found = self._summaries.get(stack.id)
        return found if isinstance(found, Summary) else None

    def forget(self, stack: Stack) -> None:
        self._summaries.pop(stack.id, None)
        self._histories.pop(stack.id, None)
        self.times_forgotten += 1

    def load(self, stacks: Iterable[Stack]) -> None:
        wanted = [stack for stack in stacks if stack.id not in self._summaries]
        if not wanted:
            return
        versions: dict[str, Listed] = {}
        groups = [group for group in by_backend(wanted) if len(group) >= _FEWEST_TO_LIST]
        for found in side_by_side(_versions, groups):
            versions |= found if isinstance(found, dict) else {}
        answers = side_by_side(lambda stack: _read(stack, versions.get(stack.id)), wanted)
        self._summaries.update(zip((stack.id for stack in wanted), answers, strict=True))


def _versions(group: Sequence[Stack]) -> dict[str, Listed]:
    """The last update of each stack that the listing names beyond doubt. The rest are simply read."""
    listing = list_backend(group[0])
    found = {}
    for stack in group:
        rows = listing.get((stack.project.name, stack.name), [])
        if len(rows) == 1 and rows[0].last_update and not rows[0].update_in_progress:
            found[stack.id] = Listed(stack.name, rows[0].last_update, rows[0].resource_count)
    return found


def cache_key(fact: str, stack: Stack) -> str:
    return f"{fact} {backend_identity(stack)} {stack.project.name} {stack.qualified_name}"


def _read(stack: Stack, version: Listed | None) -> Summary:
    key = cache_key("state", stack)
    cached = recall(key, _Cached) if version else None
    if cached and cached.version == version:
        return cached.summary
    summary = summarize(export(stack))
    if version and summary.exists:
        store(key, _Cached(version, summary))
    return summary
