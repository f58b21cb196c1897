"""Order and reach in a graph of step ids. It knows nothing of what a step is."""

import heapq
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from graphlib import CycleError, TopologicalSorter
from operator import attrgetter

from pulumi_pipeline.model.edges import Edge, Origin
from pulumi_pipeline.model.grouping import grouped

# Each step, and the steps that must end before it.
Waits = Mapping[str, Collection[str]]


class Graph:
    def __init__(self, edges: Iterable[Edge] = ()) -> None:
        self._into: dict[str, frozenset[Edge]] = {}
        self._out_of: dict[str, frozenset[Edge]] = {}
        self._copy: Graph | None = None
        self.add(edges)

    def frozen(self) -> "Graph":
        """Return a copy for other threads to read.

        It shares its sets, and is made again only after a change.
        """
        if self._copy is None:
            self._copy = Graph()
            self._copy._into, self._copy._out_of = dict(self._into), dict(self._out_of)
        return self._copy

    def add(self, edges: Iterable[Edge]) -> None:
        self._change([edge for edge in edges if edge.consumer != edge.producer], frozenset.union)

    def drop(self, consumer: str, origin: Origin) -> None:
        self._change(
            [edge for edge in self.edges_into(consumer) if edge.origin == origin], frozenset.difference
        )

    def _change(self, edges: list[Edge], merge: Callable[..., frozenset[Edge]]) -> None:
        for index, end in ((self._into, attrgetter("consumer")), (self._out_of, attrgetter("producer"))):
            for step, its_edges in grouped((end(edge), edge) for edge in edges).items():
                self._copy = None
                index[step] = merge(index.get(step, frozenset()), its_edges)

    def edges_into(self, consumer: str) -> list[Edge]:
        return sorted(self._into.get(consumer, ()))

    def producers(self, consumer: str) -> set[str]:
        return {edge.producer for edge in self._into.get(consumer, ())}

    def consumers(self, producer: str) -> set[str]:
        return {edge.consumer for edge in self._out_of.get(producer, ())}

    def declared_producers(self, consumer: str) -> set[str]:
        return {edge.producer for edge in self._into.get(consumer, ()) if edge.declared}

    def waits(self, selected: Collection[str]) -> dict[str, set[str]]:
        """Return each selected step's nearest selected producers, looking through unselected steps."""
        chosen = set(selected)

        def beyond(step: str) -> Iterable[str]:
            return () if step in chosen else self.producers(step)

        return {step: (reach(self.producers(step), beyond) & chosen) - {step} for step in selected}

    def cycle(self, selected: Collection[str]) -> list[str] | None:
        """Return a cycle through at least two selected steps, each step needing the next, if there is one."""
        loop = find_cycle(self.waits(selected))
        if loop is None:
            return None
        path = loop[:1]
        for producer in loop[1:]:
            path += self._path(path[-1], producer, set(selected))
        return path

    def _path(self, start: str, end: str, avoid: set[str]) -> list[str]:
        paths: dict[str, list[str]] = {start: []}
        for step in (queue := [start]):
            for producer in sorted(self.producers(step) - paths.keys()):
                paths[producer] = [*paths[step], producer]
                if producer not in avoid:
                    queue.append(producer)
        return paths[end]


def reach(start: Iterable[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
    """Return the start, and every step that can be reached from it."""
    seen = set(start)
    queue = list(seen)
    while queue:
        for step in neighbours(queue.pop()):
            if step not in seen:
                seen.add(step)
                queue.append(step)
    return seen


def find_cycle(waits: Waits) -> list[str] | None:
    """Return steps that each wait for the next, from the first by name and back to it, if there are any."""
    try:
        TopologicalSorter({step: sorted(waits[step]) for step in sorted(waits)}).prepare()
    except CycleError as error:
        loop: list[str] = error.args[1][:0:-1]
        first = loop.index(min(loop))
        return [*loop[first:], *loop[:first], loop[first]]
    return None


def reverse(waits: Waits) -> dict[str, set[str]]:
    flipped: dict[str, set[str]] = {step: set() for step in waits}
    for step, earlier in waits.items():
        for other in earlier:
            flipped[other].add(step)
    return flipped


def in_order(waits: Waits) -> Iterator[str]:
    """Put steps in dependency order, with ties by name.

    A cycle is entered at its first name, so that a view can still show it.
    """
    after = reverse(waits)
    waiting = {step: len(earlier) for step, earlier in waits.items()}
    ready = sorted(step for step, number in waiting.items() if not number)
    while waiting:
        if not ready:
            left = {step: waiting.keys() & waits[step] for step in waiting}
            ready.append((find_cycle(left) or [min(left)])[0])
        step = heapq.heappop(ready)
        del waiting[step]
        yield step
        for later in after[step]:
            if later in waiting:
                waiting[later] -= 1
                if not waiting[later]:
                    heapq.heappush(ready, later)
