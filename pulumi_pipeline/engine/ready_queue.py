"""Hands out the steps that are ready. It knows nothing of what a step is."""

import heapq
from collections import defaultdict
from collections.abc import Iterable, Mapping, Set

from pulumi_pipeline.workspace.graph.order import Waits


class Queue:
    """A step is ready once all that it waits for have ended. One step of a lane is handed out at a time."""

    def __init__(self, waits: Waits, priority: Iterable[str], lanes: Mapping[str, str] = {}) -> None:
        self._rank = {step: number for number, step in enumerate(priority)}
        self.lanes = lanes
        self._waiting: dict[str, set[str]] = {}
        self._after: dict[str, set[str]] = defaultdict(set)
        self._ready: list[tuple[int, str]] = []
        self._out: set[str] = set()
        self._ended: set[str] = set()
        self._paused: set[str] = set()
        for step, earlier in waits.items():
            self.put(step, earlier)

    def put(self, step: str, waits_for: Iterable[str] = ()) -> None:
        """Add a step, or put back one that was handed out. It then waits for these steps, and no others."""
        self._out.discard(step)
        self._waiting[step] = set(waits_for) - self._ended
        for earlier in self._waiting[step]:
            self._after[earlier].add(step)
        self._offer(step)

    def rearrange(self, waits: Waits, lanes: Mapping[str, str]) -> None:
        """Replace the lanes, and what each waiting step waits for."""
        self.lanes = lanes
        for step in list(self._waiting):
            self.put(step, waits[step])

    def waits_of(self, step: str) -> Iterable[str]:
        return self._waiting.get(step, ())

    def waiting(self) -> dict[str, frozenset[str]]:
        return {step: frozenset(waits) for step, waits in self._waiting.items() if step not in self._paused}

    def waiting_only_for(self, steps: Set[str]) -> list[str]:
        """Return, by priority, the steps that will be ready once these have ended."""
        after = {later for step in steps for later in self._after.get(step, ())}
        found = (later for later in after if (waits := self._waiting.get(later)) and waits <= steps)
        return sorted(found, key=lambda step: self._rank.get(step, -1))

    def pause(self, step: str) -> None:
        """Don't hand out this waiting step until `resume` is called for it, even if it becomes ready."""
        self._paused.add(step)

    def resume(self, step: str) -> None:
        self._paused.remove(step)
        self._offer(step)

    def take(self) -> str | None:
        """Hand out the ready step with the highest priority whose lane is free, if there is one."""
        busy = {self.lanes[step] for step in self._out if step in self.lanes}
        passed_over, taken = [], None
        while self._ready and taken is None:
            _, step = heapq.heappop(self._ready)
            if step not in self._waiting or self._waiting[step] or step in self._paused:
                continue  # It is offered again when its wait or its pause ends.
            if self.lanes.get(step) in busy:
                passed_over.append(step)
            else:
                taken = step
                self._out.add(step)
                del self._waiting[step]
        for step in passed_over:
            self._offer(step)
        return taken

    def end(self, step: str) -> None:
        """Note that a step which was handed out has ended, so that the steps after it may become ready."""
        self._out.remove(step)
        self._ended.add(step)
        for later in self._after.pop(step, ()):
            if step in self._waiting.get(later, ()):
                self._waiting[later].remove(step)
                self._offer(later)

    def _offer(self, step: str) -> None:
        if not self._waiting[step]:
            heapq.heappush(self._ready, (self._rank.get(step, -1), step))
