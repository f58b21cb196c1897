"""Packs a graph of steps into CI jobs, within a system's limits. It knows nothing of what a step is."""

from collections.abc import Iterator, Mapping, Sequence
from functools import reduce
from itertools import product
from operator import or_

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.workspace.graph.order import Waits, in_order, reach

# How long a chain of steps one job may take, from the finest packing to the coarsest.
_CHAINS = (1, 2, 4, 8, 16, 64, 1 << 30)


class Unit(Struct, frozen=True):
    """Steps that must run in one job. `stack` is the name that all of its stacks have."""

    stack: str
    steps: tuple[str, ...]


class Batch(Struct, frozen=True):
    """One job. `needs` are positions in the list of jobs, all before its own."""

    stack: str
    steps: tuple[str, ...]
    wave: int
    needs: tuple[int, ...] = ()


def in_waves(units: Mapping[str, Unit], waits: Waits, width: int, most_waves: int) -> list[Batch]:
    """Pack units into waves of at most `width` jobs.

    If no packing fits in `most_waves`, return the one with the fewest waves.
    """
    waits = _reduced(waits)
    for chain in _CHAINS:
        jobs = _pack(units, waits, chain, width)
        if not jobs or jobs[-1].wave < most_waves:
            break
    return jobs


def with_needs(units: Mapping[str, Unit], waits: Waits, most_jobs: int, most_needs: int) -> list[Batch]:
    """Pack units into jobs that each need at most `most_needs` others.

    If no packing fits in `most_jobs`, return the coarsest.
    """
    waits = _reduced(waits)
    names = len({unit.stack for unit in units.values()})
    widths = [max(names, width) for width in (most_jobs, *(most_needs >> halved for halved in range(6)))]
    few_enough: list[Batch] = []
    for chain, width in product(_CHAINS, dict.fromkeys(widths)):
        jobs = _pack(units, waits, chain, width)
        if len(jobs) <= most_jobs:
            if all(len(job.needs) <= most_needs for job in jobs):
                return jobs
            few_enough = few_enough or jobs
    return _passed_on(few_enough or jobs, most_needs)


def _pack(units: Mapping[str, Unit], waits: Waits, chain: int, width: int) -> list[Batch]:
    # A unit's level, and how far along a chain of its own name it is within that level.
    place: dict[str, tuple[int, int]] = {}
    for key in in_order(waits):
        after = (
            (level, along + 1)
            if units[other].stack == units[key].stack and along + 1 < chain
            else (level + 1, 0)
            for other in waits[key]
            for level, along in [place[other]]
        )
        place[key] = max(after, default=(0, 0))
    levels = grouped((level, key) for key, (level, _) in place.items())
    waves: list[list[list[str]]] = []
    for level in sorted(levels):
        packed = list(_share_out(units, _linked(levels[level], waits), width))
        waves += (packed[start : start + width] for start in range(0, len(packed), width))
    members = [(wave, keys) for wave, jobs in enumerate(waves) for keys in jobs]
    # A job goes by its first unit here.
    job_of = {key: keys[0] for _, keys in members for key in keys}
    numbers = {keys[0]: number for number, (_, keys) in enumerate(members)}
    needs = _reduced(contracted(waits, job_of))
    return [
        Batch(
            units[keys[0]].stack,
            tuple(step for key in keys for step in units[key].steps),
            wave,
            tuple(sorted(numbers[job] for job in needs[keys[0]])),
        )
        for wave, keys in members
    ]


def contracted(waits: Waits, leaders: Mapping[str, str]) -> dict[str, set[str]]:
    """Return the order between groups of steps. `leaders` maps each step to its group's key."""
    found: dict[str, set[str]] = {leader: set() for leader in leaders.values()}
    for step, earlier in waits.items():
        found[leaders[step]] |= {leaders[other] for other in earlier} - {leaders[step]}
    return found


def _linked(keys: Sequence[str], waits: Waits) -> list[list[str]]:
    """Split the keys into groups with no edge between them, keeping their order."""
    neighbours: dict[str, set[str]] = {key: set() for key in keys}
    for key in keys:
        for other in neighbours.keys() & waits[key]:
            neighbours[key].add(other)
            neighbours[other].add(key)
    first: dict[str, str] = {}
    for key in keys:
        if key not in first:
            first |= dict.fromkeys(reach([key], neighbours.__getitem__), key)
    return list(grouped((first[key], key) for key in keys).values())


def _share_out(units: Mapping[str, Unit], groups: list[list[str]], width: int) -> Iterator[list[str]]:
    """Join groups of one name until there are at most `width`, or one for each name."""
    by_name = grouped((units[group[0]].stack, group) for group in groups)
    spare, wanted = max(0, width - len(by_name)), len(groups) - len(by_name)
    for _, named in sorted(by_name.items()):
        jobs = len(named) if wanted <= spare else 1 + (len(named) - 1) * spare // wanted
        for job in range(jobs):
            share = named[job * len(named) // jobs : (job + 1) * len(named) // jobs]
            yield [key for group in share for key in group]


def _reduced(waits: Waits) -> dict[str, set[str]]:
    """Return the same order without the edges that others imply."""
    bits = {key: 1 << number for number, key in enumerate(waits)}
    above: dict[str, int] = {}
    kept = {}
    for key in in_order(waits):
        implied = reduce(or_, (above[other] for other in waits[key]), 0)
        kept[key] = {other for other in waits[key] if not implied & bits[other]}
        above[key] = reduce(or_, (bits[other] for other in kept[key]), implied)
    return kept


def _passed_on(jobs: list[Batch], most_needs: int) -> list[Batch]:
    """Limit each job's needs. It keeps the last of them, and those are made to wait for the rest."""
    needs = [set(job.needs) for job in jobs]
    for number in reversed(range(len(jobs))):
        ordered = sorted(needs[number])
        kept = ordered[-most_needs:]
        needs[number] = set(kept)
        for at, other in enumerate(ordered[:-most_needs]):
            needs[kept[at % most_needs]].add(other)
    return [replace(job, needs=tuple(sorted(each))) for job, each in zip(jobs, needs, strict=True)]
