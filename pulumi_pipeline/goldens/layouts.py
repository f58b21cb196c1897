"""Proves that a split or a merge of stacks loses and doubles nothing, and says how to move the state."""

import shlex
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

from pulumi_pipeline.goldens.comparison import claims
from pulumi_pipeline.goldens.plan_text import label
from pulumi_pipeline.goldens.records import Recording, Resource
from pulumi_pipeline.goldens.urns import Urn
from pulumi_pipeline.model.errors import PipelineError

# Components hold nothing in the cloud, and Pulumi copies providers and repeats reads where they are needed.
_IN_THE_CLOUD = ("managed", "remote")
_MOVABLE = (*_IN_THE_CLOUD, "component")


class Placed(NamedTuple):
    stack: str
    urn: str


def state_moves(before: Mapping[str, Recording], after: Mapping[str, Recording]) -> list[str]:
    """Return the commands that turn one layout into the other. Both are keyed by full stack name."""
    heirs = _heirs(before, after)
    problems: list[str] = []
    sources: dict[Placed, list[str]] = defaultdict(list)
    moves: dict[tuple[str, str], list[str]] = defaultdict(list)
    for source, recording in before.items():
        for top, family in _families(recording).items():
            destinations = set()
            for resource in family:
                found = heirs[Placed(source, resource.urn)]
                if len(found) == 1:
                    destinations.add(found[0].stack)
                    sources[found[0]].append(resource.urn)
                elif found:
                    places = " and ".join(place.stack for place in found)
                    problems.append(f"Doubled: {label(resource)} of {source} is in {places}. Keep one.")
                else:
                    problems.append(
                        f"Lost: {label(resource)} of {source} is in no stack. "
                        "Register it under its old name and parent, or with an alias to them."
                    )
            if len(destinations) > 1:
                problems.append(
                    f"Torn: {top} and its children go to {' and '.join(sorted(destinations))}, but "
                    "Pulumi moves a parent with its children. Deploy a re-parenting with aliases first."
                )
            elif destinations and source not in destinations:
                moves[source, destinations.pop()].append(top)
    problems += [
        f"Merged: {' and '.join(urns)} would both become {place.urn}. Deploy a rename with an alias first."
        for place, urns in sources.items()
        if len(urns) > 1
    ]
    if problems:
        raise PipelineError("\n  ".join(["The new layout does not hold the same resources.", *problems]))
    return [
        shlex.join(["pulumi", "state", "move", "--source", source, "--dest", destination, *sorted(urns)])
        for (source, destination), urns in sorted(moves.items())
    ]


def _heirs(before: Mapping[str, Recording], after: Mapping[str, Recording]) -> dict[Placed, list[Placed]]:
    """Find, for each old resource, the new ones that would take it over once it is in their stack."""
    takers: dict[tuple[str, str], dict[Placed, None]] = defaultdict(dict)
    olds = [Urn.parse(resource.urn) for recording in before.values() for resource in recording.resources]
    for stack, recording in after.items():
        # A move rewrites the stack and project, so an alias that names the old ones finds nothing.
        moved = {str(old._replace(stack=recording.stack, project=recording.project)) for old in olds}
        claimed = claims(recording.resources, moved)
        for resource in recording.resources:
            if resource.kind in _IN_THE_CLOUD:
                for urn in (resource.urn, *claimed[resource.urn]):
                    takers[Urn.parse(urn)[2:]][Placed(stack, resource.urn)] = None
    heirs = {
        Placed(stack, resource.urn): list(takers[Urn.parse(resource.urn)[2:]])
        for stack, recording in before.items()
        for resource in recording.resources
    }
    # Two stacks may each have had a resource of one name. Each that stays put is no heir to the other.
    stayed = {heir for old, found in heirs.items() for heir in found if heir.stack == old.stack}
    return {
        old: [heir for heir in found if heir.stack == old.stack or heir not in stayed] or found
        for old, found in heirs.items()
    }


def _families(recording: Recording) -> dict[str, list[Resource]]:
    """Group the resources that are in the cloud by the topmost ancestor that they move with."""
    movable = {resource.urn: resource for resource in recording.resources if resource.kind in _MOVABLE}
    families: dict[str, list[Resource]] = defaultdict(list)
    for resource in movable.values():
        top = resource
        # A parent's URN has fewer types than its child's, which also ends a loop in an edited file.
        while top.parent and top.parent in movable and _depth(top.parent) < _depth(top.urn):
            top = movable[top.parent]
        if resource.kind in _IN_THE_CLOUD:
            families[top.urn].append(resource)
    return families


def _depth(urn: str) -> int:
    return Urn.parse(urn).chain.count("$")
