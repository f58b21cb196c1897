"""A listing, indexed the way that every view needs it."""

from functools import cached_property

from pulumi_pipeline.model.edges import Edge, Listing


class IndexedGraph:
    def __init__(self, listing: Listing) -> None:
        self.listed = {step.id: step for step in listing.steps}
        self.outside = {edge.consumer for edge in listing.outside}
        # Each (producer, consumer) once, with every reason for it.
        self.pairs: dict[tuple[str, str], list[Edge]] = {
            (producer, step.id): [] for step in listing.steps for producer in step.needs
        }
        for edge in sorted({*listing.edges, *listing.outside}):
            self.pairs.setdefault((edge.producer, edge.consumer), []).append(edge)
        named = {step for pair in self.pairs for step in pair} | {end.consumer for end in listing.loose_ends}
        self.ids = [*sorted(named - self.listed.keys()), *self.listed]
        self.position = {step: index for index, step in enumerate(self.ids)}
        self.producers: dict[str, list[str]] = {step: [] for step in self.ids}
        self.consumers: dict[str, list[str]] = {step: [] for step in self.ids}
        for producer, consumer in sorted(self.pairs, key=lambda pair: [self.position[end] for end in pair]):
            self.producers[consumer].append(producer)
            self.consumers[producer].append(consumer)

    def origins(self, producer: str, consumer: str) -> list[str]:
        return sorted({edge.origin for edge in self.pairs[producer, consumer]})

    @cached_property
    def levels(self) -> dict[str, int]:
        """The longest chain of producers behind each step. The edge that closes a cycle doesn't count."""
        levels: dict[str, int] = {}
        entered = set()
        # From the end, so that a cycle is cut where the run's order cuts it.
        waiting = [(step, False) for step in self.ids]
        while waiting:
            step, producers_done = waiting.pop()
            if producers_done:
                levels[step] = 1 + max((levels.get(other, -1) for other in self.producers[step]), default=-1)
            elif step not in entered:
                entered.add(step)
                waiting.append((step, True))
                waiting += ((producer, False) for producer in self.producers[step])
        return levels

    def closes_cycle(self, producer: str, consumer: str) -> bool:
        return self.levels[producer] >= self.levels[consumer]
