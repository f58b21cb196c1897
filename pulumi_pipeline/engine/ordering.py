"""The order in which steps are taken, beyond what their edges demand, and how many run at once."""

import os
from collections.abc import Collection, Iterable
from itertools import pairwise
from pathlib import Path

from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.ids import scope_of
from pulumi_pipeline.system.debug_log import ignoring
from pulumi_pipeline.workspace.config.declared import all_before
from pulumi_pipeline.workspace.config.keys import Config
from pulumi_pipeline.workspace.graph.order import Waits, find_cycle, in_order

MOST_PARALLEL_BY_DEFAULT = 12
_MEMORY_PER_STEP = 1 << 30


def default_parallel() -> int:
    """Return how many steps run at once. Memory sets it, since steps mostly wait on a cloud."""
    memory = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    with ignoring(OSError, ValueError, doing="reading the container's memory limit"):
        memory = min(memory, int(Path("/sys/fs/cgroup/memory.max").read_text()))
    return max(2, min(MOST_PARALLEL_BY_DEFAULT, memory // _MEMORY_PER_STEP))


def with_preferences(waits: Waits, preferred: Iterable[tuple[str, str]]) -> dict[str, set[str]]:
    """Add (earlier, later) pairs to the waits, but leave out any pair that would close a cycle."""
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
    """Make each of these stacks wait for those that `promotion` puts before it, where no edge objects."""
    promoted = (step for step in waits if config.promotion and step in stacks)
    pairs = [(first, step) for step in promoted for first in all_before(config, step) if first in waits]
    return with_preferences(waits, pairs)


def in_lanes(waits: Waits, stacks: Collection[str]) -> dict[str, set[str]]:
    """Chain each scope's stacks in name order, except where an edge says otherwise."""
    bits = {step: 1 << number for number, step in enumerate(waits)}
    above: dict[str, int] = {}
    for step in in_order(waits):
        above[step] = 0
        for earlier in waits[step]:
            above[step] |= above[earlier] | bits[earlier]
    lanes = grouped((scope_of(step), step) for step in above if step in stacks)
    chains = (
        in_order({step: [other for other in lane if above[step] & bits[other]] for step in lane})
        for lane in lanes.values()
    )
    return with_preferences(waits, (pair for chain in chains for pair in pairwise(chain)))
