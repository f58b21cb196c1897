"""Finds and replaces the names that a provider makes from a random seed, which differ in each preview."""

import re
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, TypeVar

from msgspec.structs import replace

from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.property_paths import path_text
from pulumi_pipeline.model.report import ResourceChange
from pulumi_pipeline.model.values import UNKNOWN, Secret, Values, has_sealed, map_leaves

T = TypeVar("T")
# From the name that one plan has to the one that another has in its place.
Renames = Mapping[str, str]

# A shorter text would be found in values that have nothing to do with it.
_SHORTEST = 6
_SUFFIX = re.compile(r"[-_]?[0-9a-f]{7,8}(\.fifo)?")
_NAME_KEY = re.compile("name$|identifier$|^bucket$", re.IGNORECASE)


def generated_in(name: str, inputs: Values, given: Values | None) -> dict[str, str]:
    """Return, by path, the texts that the provider added to the inputs that the program gave.

    Inside a packaged component those inputs aren't known, so a text counts if it starts with the resource's
    name.
    """
    return {
        path_text(path): text
        for path, text in _added({key: inputs[key] for key in inputs if not key.startswith("__")}, given, ())
        if len(text) >= _SHORTEST and (given is not None or text.lower().startswith(name.lower()))
    }


def autonamed_in(name: str, inputs: Values) -> dict[str, str]:
    """Find, by path, the names that a provider has made up from a resource's own name and a random part.

    A bridged provider lists what it filled in under `__defaults`. Any other is known by Pulumi's pattern.
    """
    filled = inputs.get("__defaults")

    def is_made_up(path: tuple[str, ...], text: str) -> bool:
        if isinstance(filled, list):
            return path[0] in filled and text != name and name.lower() in text.lower()
        is_a_name = path == ("metadata", "name") or (len(path) == 1 and _NAME_KEY.search(path[0]))
        return bool(
            is_a_name and text.lower().startswith(name.lower()) and _SUFFIX.fullmatch(text, len(name))
        )

    return {path_text(path): text for path, text in _added(dict(inputs), None, ()) if is_made_up(path, text)}


def _added(value: Any, given: Any, path: tuple[str, ...]) -> Iterator[tuple[tuple[str, ...], str]]:
    if isinstance(value, dict) and (given is None or isinstance(given, dict)):
        for key, item in value.items():
            yield from _added(item, (given or {}).get(key), (*path, key))
    elif isinstance(value, str) and given is None and value != UNKNOWN and not has_sealed(value):
        yield path, value


def renames(source: Iterable[ResourceChange], target: Iterable[ResourceChange]) -> dict[str, str]:
    """Map each generated name in `source` to the one that `target` has in its place.

    A pair counts only if both have the same length, as two names do that differ only by their seed.
    """
    wanted = {(change.urn, path): text for change in target for path, text in change.generated.items()}
    return {
        text: other
        for change in source
        for path, text in change.generated.items()
        if (other := wanted.get((change.urn, path), text)) != text and len(other) == len(text)
    }


def renamed(value: T, names: Renames) -> T:
    """Replace these names in a value, also inside a longer text such as an ARN or a policy."""
    if not names:
        return value
    pattern = re.compile("|".join(map(re.escape, sorted(names, key=len, reverse=True))))

    def convert(leaf: Any) -> Any:
        if isinstance(leaf, Secret) and not leaf.sealed:
            return Secret(map_leaves(leaf.value, convert))
        return pattern.sub(lambda found: names[found[0]], leaf) if isinstance(leaf, str) else leaf

    result: T = map_leaves(value, convert)
    return result


def renamed_changes(changes: Iterable[ResourceChange], names: Renames) -> tuple[ResourceChange, ...]:
    return tuple(
        replace(
            each,
            values=renamed(each.values, names),
            generated=renamed(each.generated, names),
            autonamed=renamed(each.autonamed, names),
        )
        for each in changes
    )


def with_earlier_names(plan: Plan, earlier: Iterable[ResourceChange]) -> tuple[Plan, Renames]:
    """Give a plan the generated names and seeds of an earlier one, and return the replacements too."""
    made = [change for change in earlier if change.op in ("create", "replace")]
    names, seeds = renames(plan.resources, made), {change.urn: change.seed for change in made if change.seed}
    changes = (
        replace(each, seed=each.seed and seeds.get(each.urn, each.seed))
        for each in renamed_changes(plan.resources, names)
    )
    everything = (replace(each, inputs=renamed(dict(each.inputs), names)) for each in plan.all_resources)
    outputs = renamed(dict(plan.outputs), names)
    return replace(plan, resources=tuple(changes), outputs=outputs, all_resources=tuple(everything)), names
