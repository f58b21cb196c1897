"""Works out which of its producers' changing outputs make a stack change.

A program gets all of a reference's outputs at once, so nothing shows which ones it uses. An output is traced
by its values instead: a change drops its old value, or brings in its new one.
"""

import re
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.property_paths import ABSENT, child
from pulumi_pipeline.model.redaction import SECRET
from pulumi_pipeline.model.report import Cause
from pulumi_pipeline.model.values import SHOWN_UNKNOWN, same, text_of

# A shorter value, such as a port, is found in longer texts by chance.
_SHORTEST_PART = 6


class _Effect(NamedTuple):
    """A property or an output that is different against the planned outputs than against the deployed."""

    old: Any
    new: Any
    # Against the deployed outputs it doesn't change at all. Otherwise it may be a timestamp, say.
    is_certain: bool


def causes(plan: Plan, baseline: Plan | None, producers: Mapping[str, Plan]) -> tuple[Cause, ...]:
    """Name the outputs that make `plan` differ from `baseline`, the plan against the deployed outputs.

    If a change can't be traced and several outputs change, their producers are given with no output.
    """
    changing = _changing_outputs(producers)
    traced: set[tuple[str, str]] = set()
    is_unexplained = False
    for effect in _effects(plan, baseline or Plan()) if changing else ():
        was, now = _texts(effect.old), _texts(effect.new)
        found = [key for key, (old, new) in changing.items() if _carries(was, now, old - new, new - old)]
        for mask in (SECRET, SHOWN_UNKNOWN):
            # A mask says only what kind of output it came from.
            masked = [key for key, (_, new) in changing.items() if mask in new and mask in now]
            found = found or (masked if len(masked) == 1 and effect.is_certain else [])
        traced.update(found)
        is_unexplained |= effect.is_certain and not found
    if is_unexplained and len(changing) == 1:
        traced = set(changing)
    return tuple(
        Cause(step, tuple(sorted(name for producer, name in traced if producer == step)))
        for step in sorted({step for step, _ in traced or (changing if is_unexplained else ())})
    )


def shows_a_cause(plan: Plan, producers: Mapping[str, Plan]) -> bool:
    """Tell whether a changing output's value is among the plan's changes. `causes` then needs no baseline."""
    changing = _changing_outputs(producers).values()
    changes = ((_texts(effect.old), _texts(effect.new)) for effect in _effects(plan, Plan()))
    return any(_carries(was, now, old - new, new - old) for was, now in changes for old, new in changing)


def _changing_outputs(producers: Mapping[str, Plan]) -> dict[tuple[str, str], tuple[set[str], set[str]]]:
    """Return, by producer and name, the old and the new texts of each output that changes."""
    return {
        (step, name): (_texts(child(changes.before, name)), _texts(child(changes.values, name)))
        for step, changes in ((step, each.output_changes) for step, each in sorted(producers.items()))
        for name in changes.names
    }


def _effects(plan: Plan, baseline: Plan) -> Iterator[_Effect]:
    own = {(change.urn, change.old_copy): change for change in baseline.resources}
    for change in plan.resources:
        earlier = own.get((change.urn, change.old_copy))
        if earlier is None or earlier.op != change.op:
            yield _Effect([change.name, change.before], [change.name, change.values], True)
            continue
        for name in change.properties:
            is_own = name in earlier.properties
            old, new = child(earlier.values if is_own else change.before, name), child(change.values, name)
            if not (is_own and same(old, new)):
                yield _Effect(old, new, not is_own)
    outputs, own_outputs = plan.output_changes, baseline.output_changes
    for name in outputs.names:
        is_own = name in own_outputs.names
        old, new = (
            child((own_outputs.values if is_own else outputs.before), name),
            child(outputs.values, name),
        )
        if not (is_own and same(old, new)):
            yield _Effect(old, new, not is_own)


def _carries(was: set[str], now: set[str], lost: set[str], gained: set[str]) -> bool:
    """Tell whether a change from `was` to `now` drops a text that an output lost, or adds one it gained."""
    return any(_is_in(text, was) and not _is_in(text, now) for text in lost) or any(
        _is_in(text, now) and not _is_in(text, was) for text in gained
    )


def _is_in(part: str, texts: set[str]) -> bool:
    if part in (SECRET, SHOWN_UNKNOWN):
        return False
    if len(part) < _SHORTEST_PART:
        return part in texts
    return any(re.search(rf"(?<![^\W_]){re.escape(part)}(?![^\W_])", text) for text in texts if part in text)


def _texts(value: Any) -> set[str]:
    if isinstance(value, dict | list):
        return set().union(*map(_texts, value.values() if isinstance(value, dict) else value))
    return set() if value is ABSENT else {text_of(value)} - {""}
