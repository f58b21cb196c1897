"""A comparison, worded as a plan."""

from typing import Any

from pulumi_pipeline.goldens.comparison import Comparison, Difference, Pair
from pulumi_pipeline.goldens.records import Resource
from pulumi_pipeline.goldens.urns import Urn
from pulumi_pipeline.model.redaction import printable
from pulumi_pipeline.model.wording import quoted
from pulumi_pipeline.render.plan.hunks import LONG_LINE, hunks

_WIDEST_VALUE = 300
# By runtime: the option with a former URN, the option with an alias's fields, a former name, and no parent.
_ALIASES = {
    "python": ("aliases=[%s]", "aliases=[pulumi.Alias(%s)]", "name=%s", "parent=pulumi.ROOT_STACK_RESOURCE"),
    "nodejs": ("aliases: [%s]", "aliases: [{ %s }]", "name: %s", "parent: pulumi.rootStackResource"),
    "go": (
        "pulumi.Aliases([]pulumi.Alias{{URN: pulumi.URN(%s)}})",
        "pulumi.Aliases([]pulumi.Alias{{%s}})",
        "Name: pulumi.String(%s)",
        "NoParent: pulumi.Bool(true)",
    ),
}


def plan_text(comparison: Comparison, runtime: str = "") -> str:
    options, inputs = [], []
    recreated = {pair.new.urn: pair.old for pair in comparison.recreated}
    for resource, differences in comparison.changed:
        of_inputs = [each for each in differences if each.key.startswith("inputs")]
        of_options = [each for each in differences if not each.key.startswith("inputs")]
        options += _changes(label(resource) + _risk(recreated.get(resource.urn), of_options), of_options)
        inputs += _changes(label(resource), of_inputs)
    sections = {
        "Removed": [f"- {label(resource)}{_fate(resource)}" for resource in comparison.removed],
        "Renamed or re-parented without an alias (would be replaced)": [
            line for pair in comparison.replaced for line in _replacement(pair, runtime)
        ],
        "Aliased to a resource that another one keeps (Pulumi refuses this)": [
            f"! {label(pair.new)} claims {label(pair.old)}" for pair in comparison.contested
        ],
        "Added": [f"+ {label(resource)}{_origin(resource)}" for resource in comparison.added],
        "Renamed with an alias (safe)": [f"= {_move(pair)}" for pair in comparison.aliased],
        "Options changed": options,
        "Inputs changed": inputs,
    }
    blocks = ["\n  ".join([f"{title}:", *lines]) for title, lines in sections.items() if lines]
    return printable("\n".join(blocks))


def label(resource: Resource) -> str:
    """Return the URN without its stack and project."""
    urn = Urn.parse(resource.urn)
    return f"{urn.chain}::{urn.name}"


def _move(pair: Pair) -> str:
    if label(pair.old) == label(pair.new):
        return f"{pair.old.urn} -> {pair.new.urn}"
    return f"{label(pair.old)} -> {label(pair.new)}"


def _fate(resource: Resource) -> str:
    if resource.kind == "read":
        return " (no longer read)"
    notes = ["PROTECTED"] if resource.protect else []
    if resource.kind in ("component", "provider"):
        notes.append(f"a {resource.kind}")
    else:
        notes.append("would be left in the cloud" if resource.retain_on_delete else "would be deleted")
    return f" ({', '.join(notes)})"


def _risk(recreated: Resource | None, differences: list[Difference]) -> str:
    if recreated:
        return f" ({'PROTECTED, ' if recreated.protect else ''}would be replaced)"
    for key, _, new in differences:
        if key == "import" and new:
            return " (would be replaced, unless that is its id)"
        if key in ("provider", "providers"):
            return " (may be replaced, if the providers' settings differ)"
    return ""


def _origin(resource: Resource) -> str:
    if resource.import_id:
        return f" (imports {resource.import_id})"
    return " (only read)" if resource.kind == "read" else ""


def _replacement(pair: Pair, runtime: str) -> list[str]:
    old, new = Urn.parse(pair.old.urn), Urn.parse(pair.new.urn)
    by_urn, by_fields, name, no_parent = _ALIASES.get(runtime, ("add the alias %s", "", "", ""))
    alias = by_urn % quoted(pair.old.urn)
    # Unlike a URN, a name and "no parent" hold for every stack of the program.
    if by_fields and old[:2] == new[:2] and (old.chain == new.chain or pair.old.parent is None):
        fields = [name % quoted(old.name)] if old.name != new.name else []
        alias = by_fields % ", ".join(fields if old.chain == new.chain else [*fields, no_parent])
    return [f"! {_move(pair)}{' (PROTECTED)' if pair.old.protect else ''}", f"    to keep it: {alias}"]


def _changes(heading: str, differences: list[Difference]) -> list[str]:
    lines = [f"~ {heading}"] if differences else []
    for key, old, new in differences:
        if key == "inputs":
            lines.append(f"    inputs: {'now' if old is None else 'no longer'} pinned")
        elif type(old) is type(new) is str and ("\n" in old.strip() or min(len(old), len(new)) > LONG_LINE):
            lines += [f"    {key}:", *(f"      {sign}{line}" for sign, line in hunks(old, new))]
        else:
            lines.append(f"    {key}: {_shown(old)} -> {_shown(new)}")
    return lines


def _shown(value: Any) -> str:
    text = "(none)" if value is None else quoted(value)
    return text if len(text) <= _WIDEST_VALUE else f"{text[:_WIDEST_VALUE]}..."
