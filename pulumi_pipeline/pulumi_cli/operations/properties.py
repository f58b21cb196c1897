"""Works out which properties a step changes, and their old and new values.

The provider says what changes. The values come from the inputs where those show the change, since outputs
also hold all that the cloud has filled in. They come from the outputs where the inputs don't show it.
"""

from collections.abc import Iterable, Sequence
from functools import reduce
from itertools import takewhile
from typing import Any

from pulumi_pipeline.model.property_paths import ABSENT, Path, child, parse_path, path_text
from pulumi_pipeline.model.values import (
    UNKNOWN,
    Secret,
    Values,
    has_sealed,
    has_secret,
    masked_like,
    same,
    shown,
)
from pulumi_pipeline.pulumi_cli.event_types import EngineStep, inputs_of, outputs_of

# The engine gives these as a replace's keys, though they are no properties.
ENGINE_KEYS = ("provider", "id", "replaceWith", "deletedWith", "#initerror")


def changed_properties(step: EngineStep) -> tuple[str, ...]:
    """Name the top-level properties that change. If the provider doesn't say, compare the values."""
    old, new = inputs_of(step.old), inputs_of(step.new)
    if step.old is None:
        return tuple(sorted(name for name in new if not name.startswith("__")))
    found = step.said_to_differ or [
        name for name in old.keys() | new.keys() if not same(old.get(name), new.get(name))
    ]
    if not (found or step.keys or step.old.init_errors):
        in_cloud = outputs_of(step.old)
        found = [name for name in new if name in in_cloud and not same(in_cloud[name], new[name])] or [
            name for name in new if has_secret(new[name]) and not name.startswith("__")
        ]
    names = {*found, *(step.keys or ())}
    return tuple(sorted(name for name in names if name not in ENGINE_KEYS or name in old or name in new))


def old_and_new(step: EngineStep, names: Sequence[str]) -> tuple[dict[str, Any], dict[str, Any]]:
    """Return the values of these properties before and after the step, as a report may hold them."""
    old, new, in_cloud = inputs_of(step.old), inputs_of(step.new), outputs_of(step.old)
    before, after = dict(old), dict(new)
    for name in names if step.old else ():
        if name not in old and name not in new:
            before[name] = in_cloud.get(name, ABSENT)
            after[name] = _computed(step, name, before[name])
        elif name in in_cloud:
            before = _with_cloud_values(step, name, before, new, in_cloud)
    before, after = (
        {key: each for key, each in side.items() if each is not ABSENT} for side in (before, after)
    )
    for inputs in (old, new):
        before = masked_like_sources(masked_like(before, inputs), inputs)
        after = masked_like_sources(after, inputs, but=new)
    return shown_values(before, names), shown_values(after, names)


def masked_like_sources(values: Values, inputs: Values, but: Iterable[str] = ()) -> dict[str, Any]:
    """Mask each computed property like the inputs that it is named after. Those in `but` aren't computed.

    `tagsAll` repeats `tags`, and may hold in the clear what is a secret there.
    """
    masked = dict(values)
    for source in (name for name in inputs if has_secret(inputs[name])):
        for name in values.keys() - inputs.keys() - set(but):
            if source.lower() in name.lower():
                masked[name] = masked_like(masked[name], inputs[source])
    return masked


def shown_values(values: Values, names: Iterable[str]) -> dict[str, Any]:
    """Pick these properties and mask their secrets. A provider's own bookkeeping is left out."""
    return {name: shown(values[name]) for name in names if name in values and not name.startswith("__")}


def changed_secrets(step: EngineStep, values: Values) -> tuple[str, ...]:
    """Give the paths of the secrets that change. Events mask both sides, so only the provider can tell."""
    found = set()
    for path in map(parse_path, step.detailed_diff or ()):
        for length in range(1, len(path) + 1):
            value = value_at(values, path[:length])
            if isinstance(value, Secret) or (isinstance(value, str) and has_sealed(value)):
                found.add(path_text(path[:length]))
    return tuple(sorted(found))


def value_at(values: Any, path: Path) -> Any:
    return reduce(child, path, values)


def with_value(values: Any, path: Path, value: Any) -> Any:
    """Return a copy of nested maps with `value` at the path, or with nothing there if it is ABSENT."""
    if not path:
        return value
    is_unset = values is ABSENT or values is None
    if (is_unset and value is ABSENT) or not (is_unset or isinstance(values, dict)):
        return values  # There is nothing to remove, or it is a secret or unknown as a whole.
    changed = {**({} if is_unset else values), path[0]: with_value(child(values, path[0]), path[1:], value)}
    return {key: item for key, item in changed.items() if item is not ABSENT}


def named_paths(step: EngineStep, name: str) -> list[Path]:
    """Give the paths that the provider named in a property, or the property itself if it named none."""
    return [path for path in map(parse_path, step.detailed_diff or ()) if path[0] == name] or [(name,)]


def above_lists(path: Path) -> Path:
    """Cut a path at its first index. In a set, the provider's indexes needn't match the value's."""
    return tuple(takewhile(lambda part: isinstance(part, str), path))


def without_blanks(item: Any, models: list[Any]) -> Any:
    """Drop the keys of a map that the provider has left blank, and that none of `models` sets."""
    if not isinstance(item, dict):
        return item
    return {
        key: value
        for key, value in item.items()
        if not _is_blank(value) or any(child(model, key) is not ABSENT for model in models)
    }


def _is_blank(value: Any) -> bool:
    return value is False or value in (None, "", [], {})


def _computed(step: EngineStep, name: str, in_cloud: Any) -> Any:
    """Give the new value of a property that only the provider sets, such as `tagsAll`."""
    planned = outputs_of(step.new).get(name, ABSENT)
    if planned is not ABSENT and not same(planned, in_cloud):
        return planned
    value = in_cloud
    for text, diff in (step.detailed_diff or {}).items():
        if (path := parse_path(text))[0] == name:
            is_removed = diff.diff_kind.startswith("delete") and above_lists(path) == path
            value = with_value(value, above_lists(path)[1:], ABSENT if is_removed else UNKNOWN)
    return UNKNOWN if value is in_cloud and in_cloud is not ABSENT else value


def _with_cloud_values(
    step: EngineStep, name: str, old: Values, new: Values, in_cloud: Values
) -> dict[str, Any]:
    """Correct the old inputs by the outputs, wherever the provider names a change that the inputs miss."""
    before, paths = dict(old), named_paths(step, name)
    for start in dict.fromkeys(map(above_lists, paths)):
        was, wanted, actual = (value_at(side, start) for side in (old, new, in_cloud))
        is_list = isinstance(was, list) and isinstance(actual, list)
        if not (same(was, wanted) or (is_list and not _has_same_lengths(was, actual))):
            continue
        if isinstance(actual, list) and isinstance(wanted, list):
            inside = [path[len(start) :] for path in paths if above_lists(path) == start]
            actual = _as_input(actual, wanted, inside)
        elif isinstance(wanted, dict) and not step.detailed_diff:
            actual = without_blanks(actual, [wanted])
        before = with_value(before, start, actual)
    return before


def _has_same_lengths(given: Any, actual: Any) -> bool:
    """Tell whether each list in an input is as long as the cloud's.

    When a bridged provider reads inputs back, it cuts each list to the length that the program gave.
    """
    if isinstance(given, list) and isinstance(actual, list):
        return len(given) == len(actual) and all(
            any(_has_same_lengths(item, each) for each in actual) for item in given
        )
    if isinstance(given, dict) and isinstance(actual, dict):
        return all(_has_same_lengths(item, actual.get(key)) for key, item in given.items())
    return True


def _as_input(actual: Any, wanted: Any, paths: list[Path]) -> Any:
    """Reduce an output to what an input would hold, so that a default doesn't look like a change.

    `paths` are those that the provider named in it. What they lead to is always kept.
    """
    if isinstance(actual, dict) and isinstance(wanted, dict) and () not in paths:
        return {
            key: _as_input(item, wanted.get(key), _under(key, paths))
            for key, item in actual.items()
            if key in wanted or _under(key, paths)
        }
    if not (isinstance(actual, list) and isinstance(wanted, list)):
        return actual
    items = []
    for at, item in enumerate(actual):
        inside: list[Path] = [()] if () in paths else _under(at, paths)
        twin = next((each for each in wanted if _contains(item, each)), ABSENT)
        if twin is not ABSENT and (not inside or _contains(twin, without_blanks(item, []))):
            items.append(twin)
        elif inside and () not in inside and len(actual) == len(wanted):
            items.append(_as_input(item, wanted[at], inside))
        else:
            items.append(without_blanks(item, wanted))
    return items


def _under(part: str | int, paths: list[Path]) -> list[Path]:
    return [path[1:] for path in paths if path[:1] == (part,)]


def _contains(whole: Any, part: Any) -> bool:
    """Tell whether `whole` has all the values of `part`. Its maps may have more keys."""
    if isinstance(whole, dict) and isinstance(part, dict):
        return all(key == "__defaults" or _contains(whole.get(key), item) for key, item in part.items())
    if isinstance(whole, list) and isinstance(part, list):
        return len(whole) == len(part) and all(map(_contains, whole, part))
    return same(whole, part) or (_is_blank(whole) and _is_blank(part))
