"""Works out which item of an old list became which item of a new one."""

import json
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.property_paths import Path, child
from pulumi_pipeline.model.values import SIGNATURE
from pulumi_pipeline.render.plan.embedded import Bare, as_data
from pulumi_pipeline.render.plan.hunks import LONG_LINE, changed_ranges

# A bridged provider's own bookkeeping, and the mark of an asset or an archive.
_INTERNAL_KEYS = ("__defaults", SIGNATURE)
# The keys by which people know a list's item.
_NAMING_KEYS = ("name", "Name", "Sid", "sid", "key", "Key", "id", "Id")
_MOST_PAIRS_COMPARED = 2500

Items = dict[int, Any]


class Alignment(NamedTuple):
    removed: list[int]
    # For each new position that differs, the old one that it came from, or None for an added item.
    origins: dict[int, int | None]
    moved: set[int]


def align(old: list[Any], new: list[Any]) -> Alignment:
    ranges = changed_ranges(list(map(fingerprint, old)), list(map(fingerprint, new)))
    gone = {at: old[at] for start, end, _, _ in ranges for at in range(start, end)}
    come = {at: new[at] for _, _, start, end in ranges for at in range(start, end)}
    origins: dict[int, int | None] = dict.fromkeys(come)
    stayed = (at for at in range(len(old)) if at not in gone)
    kept = {at: next(stayed) for at in range(len(new)) if at not in come}
    for pair in (partial(_by_key, fingerprint), partial(_by_key, name_of), _by_likeness):
        for at, was in pair(gone, come).items():
            origins[at] = kept[at] = was
            del gone[was], come[at]
    # An item that others only pushed along hasn't moved.
    positions = sorted(kept)
    shifts = changed_ranges([str(was) for was in sorted(kept.values())], [str(kept[at]) for at in positions])
    moved = {positions[at] for _, _, start, end in shifts for at in range(start, end)}
    return Alignment(list(gone), dict(sorted(({at: kept[at] for at in moved} | origins).items())), moved)


def _by_key(key: Callable[[Any], str], gone: Items, come: Items) -> dict[int, int]:
    waiting = grouped((key(item), was) for was, item in reversed(gone.items()))
    waiting.pop("", None)
    return {at: waiting[key(item)].pop() for at, item in come.items() if waiting[key(item)]}


def _by_likeness(gone: Items, come: Items) -> dict[int, int]:
    """Pair each new item with an old one that shares half of its leaves. Plain values are never paired."""
    old = {at: _leaves(item) for at, item in gone.items() if _has_parts(item)}
    new = {at: _leaves(item) for at, item in come.items() if _has_parts(item)}
    if len(old) * len(new) > _MOST_PAIRS_COMPARED or len(old) == len(new) == 1:
        pairs = zip(new, old, strict=False)
        return {at: was for at, was in pairs if name_of(come[at]) == name_of(gone[was]) or new[at] & old[was]}
    scores = sorted(
        (-len(old[was] & new[at]) / max(len(old[was]), 1), abs(was - at), at, was)
        for was in old
        for at in new
    )
    origins: dict[int, int] = {}
    for score, _, at, was in scores:
        if score <= -0.5 and at not in origins and was not in origins.values():
            origins[at] = was
    return origins


def _has_parts(value: Any) -> bool:
    if isinstance(value, str):
        return "\n" in value or len(value) > LONG_LINE or as_data(value) is not None
    return isinstance(value, dict | list)


def _leaves(value: Any, path: Path = ()) -> set[tuple[Path, str]]:
    if isinstance(value, dict):
        return {leaf for key, item in value.items() for leaf in _leaves(item, (*path, key))}
    if isinstance(value, list):
        return {leaf for item in value for leaf in _leaves(item, path)}
    return {(path, word) for word in str(value).replace(",", " ").split()}


def name_of(item: Any) -> str:
    if not isinstance(item, dict):
        return ""
    kind, name = item.get("kind"), child(item.get("metadata"), "name")
    if isinstance(kind, str) and isinstance(name, str):
        return f"{kind} {name}"
    return next((item[key] for key in _NAMING_KEYS if isinstance(item.get(key), str)), "")


def own_keys(value: dict[str, Any]) -> list[str]:
    return [key for key in value if key not in _INTERNAL_KEYS]


def fingerprint(value: Any) -> str:
    """Write a value as compact JSON for comparing, in which `true` is neither `1` nor `"true"`."""
    if isinstance(value, dict):
        pairs = (f"{json.dumps(key)}:{fingerprint(value[key])}" for key in sorted(own_keys(value)))
        return f"{{{','.join(pairs)}}}"
    if isinstance(value, list):
        return f"[{','.join(map(fingerprint, value))}]"
    return str(value) if isinstance(value, Bare) else json.dumps(value)
