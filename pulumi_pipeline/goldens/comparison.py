"""Pairs a golden's resources with a program's, as Pulumi would pair state with them."""

from collections import defaultdict
from collections.abc import Callable, Container, Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from difflib import get_close_matches
from typing import Any, NamedTuple

from pulumi_pipeline.goldens.golden_file import FIELDS
from pulumi_pipeline.goldens.records import Resource
from pulumi_pipeline.goldens.urns import AliasSpec, Urn, former_urns

# Comparing every name with every other is quadratic; past this, the rest read as removed and added.
_MOST_GUESSES = 200


class Pair(NamedTuple):
    old: Resource
    new: Resource


class Difference(NamedTuple):
    key: str
    old: Any
    new: Any


@dataclass(frozen=True)
class Comparison:
    removed: list[Resource] = field(default_factory=list)
    added: list[Resource] = field(default_factory=list)
    aliased: list[Pair] = field(default_factory=list)
    replaced: list[Pair] = field(default_factory=list)
    """Renamed or re-parented with no alias. The pairing is a guess: Pulumi sees a delete and a create."""
    contested: list[Pair] = field(default_factory=list)
    """`new` has an alias to `old`, which another resource is or claims."""
    changed: list[tuple[Resource, list[Difference]]] = field(default_factory=list)
    recreated: list[Pair] = field(default_factory=list)
    """Those of `changed` that their new options would replace."""

    def __bool__(self) -> bool:
        return any((self.removed, self.added, self.aliased, self.replaced, self.changed))

    def dropped_protected(self) -> list[Resource]:
        dropped = (*self.removed, *(pair.old for pair in (*self.replaced, *self.recreated)))
        return [resource for resource in dropped if resource.protect]


def compare(before: Sequence[Resource], after: Sequence[Resource]) -> Comparison:
    result = Comparison()
    old = {resource.urn: resource for resource in before}
    kept = [Pair(old[new.urn], new) for new in after if new.urn in old]
    # Reading a resource that was managed doesn't keep it managed.
    kept = [pair for pair in kept if pair.new.kind != "read" or pair.old.kind == "read"]
    taken = {pair.old.urn for pair in kept}
    claimed = claims(after, old)
    arrivals = []
    for new in [resource for resource in after if resource.urn not in taken]:
        # Pulumi stops at the first alias that it finds, free or not.
        claim = next(iter(claimed[new.urn]), None)
        if claim is None:
            arrivals.append(new)
        elif claim in taken:
            result.contested.append(Pair(old[claim], new))
            arrivals.append(new)
        else:
            taken.add(claim)
            result.aliased.append(Pair(old[claim], new))
    departures = [resource for resource in before if resource.urn not in taken]
    result.replaced.extend(_guess_renames(departures, arrivals))
    guessed = {id(resource) for pair in result.replaced for resource in pair}
    result.removed.extend(resource for resource in departures if id(resource) not in guessed)
    result.added.extend(resource for resource in arrivals if id(resource) not in guessed)
    renamed = {pair.old.urn: pair.new.urn for pair in result.aliased}
    for pair in (*kept, *result.aliased):
        if differences := list(_differences(pair, renamed)):
            result.changed.append((pair.new, differences))
            if _recreated(*pair):
                result.recreated.append(pair)
    return result


def claims(resources: Sequence[Resource], deployed: Container[str]) -> dict[str, list[str]]:
    """Return each resource's former URNs that are deployed, in the order in which Pulumi tries them.

    A parent hands down only the alias that it was itself found under. Once its rename is deployed, the
    alias that it still has covers no child.
    """
    by_urn = {resource.urn: resource for resource in resources}
    found: dict[str, list[str]] = {}

    def claims_of(resource: Resource) -> list[str]:
        if resource.urn not in found:
            found[resource.urn] = []  # Two resources may each name the other as a former parent.
            found[resource.urn] = [urn for urn in tried(resource) if urn in deployed]
        return found[resource.urn]

    def tried(resource: Resource) -> Sequence[str]:
        own = resource.own_aliases
        if own is None:
            return resource.aliases
        parents = (resource.parent, *(alias.parent for alias in own if isinstance(alias, AliasSpec)))
        renamed = {
            urn: claims_of(by_urn[urn])[:1] for urn in parents if urn in by_urn and urn not in deployed
        }
        return former_urns(Urn.parse(resource.urn), resource.parent, own, renamed)

    return {resource.urn: claims_of(resource) for resource in resources}


def _recreated(old: Resource, new: Resource) -> bool:
    if old.kind == "managed" and new.kind != "managed":
        return True
    # Adding or dropping either option replaces nothing. Another value does.
    options = ((old.import_id, new.import_id), (old.replacement_trigger, new.replacement_trigger))
    return any(None not in values and values[0] != values[1] for values in options)


def _guess_renames(departures: list[Resource], arrivals: list[Resource]) -> list[Pair]:
    """Pair resources of one type, from the surest sign to the weakest."""
    pairs: list[Pair] = []
    parents: dict[str | None, str | None] = {}

    def groups(sign: Callable[[Resource], Hashable]) -> list[tuple[list[Resource], list[Resource]]]:
        paired = {id(resource) for pair in pairs for resource in pair}
        found: dict[Hashable, tuple[list[Resource], list[Resource]]] = defaultdict(lambda: ([], []))
        for side, resources in enumerate((departures, arrivals)):
            for resource in resources:
                if resource.kind != "read" and id(resource) not in paired:
                    found[resource.kind, resource.type, sign(resource)][side].append(resource)
        return list(found.values())

    def pair_the_only(sign: Callable[[Resource], Hashable]) -> None:
        pairs.extend([Pair(olds[0], news[0]) for olds, news in groups(sign) if len(olds) == len(news) == 1])
        parents.update({pair.old.urn: pair.new.urn for pair in pairs})

    pair_the_only(lambda resource: resource.name)
    pair_the_only(lambda resource: repr(resource.inputs) if resource.inputs else id(resource))
    pair_the_only(lambda resource: resource.parent)
    pair_the_only(lambda resource: parents.get(resource.parent, resource.parent))
    for olds, news in groups(lambda resource: None):
        by_name = {resource.name: resource for resource in news[:_MOST_GUESSES]}
        for resource in olds[:_MOST_GUESSES]:
            for name in get_close_matches(resource.name, by_name, n=1):
                pairs.append(Pair(resource, by_name.pop(name)))
    return sorted(pairs, key=lambda pair: pair.old.urn)


def _differences(pair: Pair, renamed: Mapping[str, str]) -> Iterator[Difference]:
    # The rename's own line already tells of these.
    implied = ("urn", "aliases", "parent") if pair.old.urn in renamed else ("urn",)
    for key, name in FIELDS.items():
        old, new = getattr(pair.old, name), getattr(pair.new, name)
        if key in ("parent", "provider"):
            old = renamed.get(old, old)
        elif key == "providers":
            old = tuple(sorted(renamed.get(urn, urn) for urn in old))
        if key not in implied:
            yield from _nested_differences(key, old, new)


def _nested_differences(path: str, old: Any, new: Any) -> Iterator[Difference]:
    if isinstance(old, Mapping) and isinstance(new, Mapping):
        for key in sorted({*old, *new}):
            yield from _nested_differences(f"{path}.{key}", old.get(key), new.get(key))
    elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
        for index, items in enumerate(zip(old, new, strict=True)):
            yield from _nested_differences(f"{path}[{index}]", *items)
    elif old != new or isinstance(old, bool) != isinstance(new, bool):  # To Python, True == 1.
        yield Difference(path, old, new)
