"""Which step may start next, and the loop that runs steps side by side."""

import heapq
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable, Mapping
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from itertools import pairwise
from typing import TypeVar

from pulumi_pipeline.estate.config import Config
from pulumi_pipeline.estate.declared import goes_first
from pulumi_pipeline.estate.graph import Waits, find_cycle, in_order, reverse
from pulumi_pipeline.model.ids import scope_of
from pulumi_pipeline.model.interrupt import interruptible

T = TypeVar("T")
R = TypeVar("R")


def with_preferences(waits: Waits, preferred: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    """Add (earlier, later) pairs, less those that would close a cycle: an edge outranks a preference."""
    result = {step: set(earlier) for step, earlier in waits.items()}
    extra = {(earlier, later) for earlier, later in preferred if earlier not in waits[later]}
    for earlier, later in extra:
        result[later].add(earlier)
    while extra and (loop := find_cycle(result)):
        earlier, later = max(pair for pair in pairwise(reversed(loop)) if pair in extra)
        result[later].remove(earlier)
        extra.remove((earlier, later))
    return result


def with_promotion(config: Config, waits: Waits, stacks: Collection[str]) -> dict[str, set[str]]:
    firsts = ((goes_first(config, step), step) for step in waits if config.promotion and step in stacks)
    return with_preferences(waits, [(first, step) for first, step in firsts if first and first in waits])


def in_lanes(waits: Waits, stacks: Collection[str]) -> dict[str, set[str]]:
    """Chain each scope's stacks in name order, except where an edge says otherwise."""
    bits = {step: 1 << number for number, step in enumerate(waits)}
    above: dict[str, int] = {}
    lanes = defaultdict(list)
    for step in in_order(waits):
        above[step] = 0
        for earlier in waits[step]:
            above[step] |= above[earlier] | bits[earlier]
        if step in stacks:
            lanes[scope_of(step)].append(step)
    chains = (
        in_order({step: [other for other in lane if above[step] & bits[other]] for step in lane})
        for lane in lanes.values()
    )
    return with_preferences(waits, (pair for chain in chains for pair in pairwise(chain)))


def longest_chain_first(waits: Waits) -> list[str]:
    after = reverse(waits)
    length: dict[str, int] = {}
    for step in reversed(list(in_order(waits))):
        length[step] = 1 + max((length.get(later, 0) for later in after[step]), default=0)
    return sorted(waits, key=lambda step: (-length[step], step))


class Schedule:
    """Hands out each step once all that it waits for have ended, by its place in `priority`.

    Steps that share a value in `lanes` are never out together.
    """

    def __init__(self, waits: Waits, priority: Iterable[str], lanes: Mapping[str, str]) -> None:
        self._lanes = lanes
        self._out: set[str] = set()
        self.ended: set[str] = set()
        self.rearrange(waits, priority)

    def rearrange(self, waits: Waits, priority: Iterable[str]) -> None:
        """Go on with a graph that has grown."""
        self._rank = {step: number for number, step in enumerate(priority)}
        self._after = reverse(waits)
        self._waiting = {
            step: set(earlier) - self.ended
            for step, earlier in waits.items()
            if step not in self.ended and step not in self._out
        }
        self._ready = sorted(
            (self._rank[step], step) for step, earlier in self._waiting.items() if not earlier
        )

    def take(self) -> str | None:
        busy = {self._lanes[step] for step in self._out if step in self._lanes}
        passed_over, taken = [], None
        while self._ready and taken is None:
            entry = heapq.heappop(self._ready)
            if self._lanes.get(entry[1]) in busy:
                passed_over.append(entry)
            else:
                taken = entry[1]
                self._out.add(taken)
                del self._waiting[taken]
        for entry in passed_over:
            heapq.heappush(self._ready, entry)
        return taken

    def put_back(self, step: str) -> None:
        """Its turn hasn't come after all. Call `rearrange` next."""
        self._out.remove(step)

    def end(self, step: str) -> None:
        self._out.remove(step)
        self.ended.add(step)
        for later in self._after[step]:
            if step in self._waiting.get(later, ()):
                self._waiting[later].remove(step)
                if not self._waiting[later]:
                    heapq.heappush(self._ready, (self._rank[later], later))


def drive(
    take: Callable[[], T | None],
    work: Callable[[T], R],
    finish: Callable[[T, R], None],
    parallel: int,
    tick: Callable[[], None] = lambda: None,
) -> None:
    """Work on what `take` gives, `parallel` at a time, until it gives nothing and none is at work.

    Only `work` runs in other threads. An exception waits for the work that is under way.
    """
    running: dict[Future[R], T] = {}
    with ThreadPoolExecutor(parallel) as pool:
        while True:
            while len(running) < parallel and (item := take()) is not None:
                running[pool.submit(interruptible(work), item)] = item
            if not running:
                return
            done, _ = wait(running, timeout=0.2, return_when=FIRST_COMPLETED)
            tick()
            for future in done:
                finish(running.pop(future), future.result())
