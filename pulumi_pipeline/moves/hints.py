"""Suggests a `moved` entry or an alias, where a delete and a create look like one resource."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import Any

from pulumi_pipeline.deployed.identity import CloudObject, same_object
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.ids import scope_of, stack_of
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import STACK_TYPE, ResourceChange
from pulumi_pipeline.model.values import SHOWN_UNKNOWN, same
from pulumi_pipeline.model.wording import quoted, some
from pulumi_pipeline.pulumi_cli.event_types import is_provider, name_in
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE

# By runtime: the option for a former name, and for a former URN.
_ALIASES = {
    "python": ("aliases=[pulumi.Alias(name=%s)]", "aliases=[%s]"),
    "nodejs": ("aliases: [{ name: %s }]", "aliases: [%s]"),
    "go": (
        "pulumi.Aliases([]pulumi.Alias{{Name: pulumi.String(%s)}})",
        "pulumi.Aliases([]pulumi.Alias{{URN: pulumi.URN(%s)}})",
    ),
    "dotnet": ("Aliases = { new Alias { Name = %s } }", "Aliases = { new Alias { Urn = %s } }"),
    "java": (".aliases(Alias.builder().name(%s).build())", ".aliases(Alias.withUrn(%s))"),
}
# Matching is quadratic, and past this a list of hints helps nobody.
_MOST_OF_A_TYPE = 50


def hints(plans: Mapping[str, Plan], stacks: Mapping[str, Stack]) -> Iterator[str]:
    """Yield a note for each delete that looks like a move to another stack, or like a rename."""
    deleted = {step: _changes(plan, "delete") for step, plan in plans.items()}
    created = {step: _changes(plan, "create") for step, plan in plans.items()}
    yield from _moves(plans, deleted, created)
    renames: dict[str, list[str]] = defaultdict(list)
    for step, plan in plans.items():
        for old, new in _renamed(plan, deleted[step], created[step]):
            line = alias_option(stacks[step].project.runtime, old.urn, new.urn)
            was = "under another parent" if old.name == new.name else old.name
            renames[f"If {new.name} was {was} until now, keep it by adding this option: {line}"].append(step)
    for advice, steps in renames.items():
        yield f"{some(steps)} deletes a resource and creates one like it. {advice}"


def _changes(plan: Plan, op: str) -> list[ResourceChange]:
    return [
        change
        for change in plan.resources
        if change.op == op
        and not change.old_copy
        and change.type != STACK_TYPE
        and not is_provider(change.type)
    ]


def _outermost(plan: Plan, changes: list[ResourceChange]) -> list[ResourceChange]:
    """Leave out each change whose parent is among them, since a child follows its parent's move or alias."""
    urns = {each.urn for each in changes}
    parents = {each.urn: each.options["parent"] for each in plan.all_resources}
    return [change for change in changes if parents.get(change.urn) not in urns]


def _moves(
    plans: Mapping[str, Plan],
    deleted: Mapping[str, list[ResourceChange]],
    created: Mapping[str, list[ResourceChange]],
) -> Iterator[str]:
    """Suggest a `moved` entry for what one stack deletes, and exactly one in another project creates."""
    creators = grouped(((each.type, each.name), step) for step in created for each in created[step])
    entries: dict[tuple[str, str], dict[str, None]] = defaultdict(dict)
    for source, changes in deleted.items():
        pairs = defaultdict(list)
        for change in changes:
            # Two stacks of one project are environments, and nothing moves between those.
            steps = set(creators[change.type, change.name])
            found = [step for step in steps if scope_of(step) != scope_of(source)]
            found = [step for step in found if stack_of(step) == stack_of(source)] or found
            if len(found) == 1:
                pairs[found[0]].append(change)
        for target, moving in pairs.items():
            is_alike = stack_of(source) == stack_of(target)
            sides = [f"{scope_of(step)}/{{stack}}" if is_alike else step for step in (source, target)]
            names = (f"{each.type}::{each.name}" for each in _outermost(plans[source], moving))
            entries[sides[0], sides[1]] |= dict.fromkeys(names)
    for (source, target), resources in entries.items():
        entry = f"from: {quoted(source)}, to: {quoted(target)}, resources: {quoted(list(resources))}"
        yield (
            f"{source} deletes what {target} creates. To move it and touch nothing in the cloud, add to "
            f"{CONFIG_FILE}:\nmoved:\n  - {{{entry}}}"
        )


def _renamed(
    plan: Plan, deleted: list[ResourceChange], created: list[ResourceChange]
) -> list[tuple[ResourceChange, ResourceChange]]:
    """Pair each delete with the create that looks like it, where each is the other's only match."""
    created_of_type = grouped((change.type, change) for change in created)
    pairs = []
    for kind, olds in grouped((change.type, change) for change in deleted).items():
        news = created_of_type[kind]
        if max(len(olds), len(news)) <= _MOST_OF_A_TYPE:
            alike = [(old, new) for old in olds for new in news if _is_alike(old, new)]
            pairs += [
                pair for pair in alike if sum(old is pair[0] or new is pair[1] for old, new in alike) == 1
            ]
    renamed = {old.urn: new for old, new in pairs}
    parents = {each.urn: each.options["parent"] for each in plan.all_resources}

    def follows_parent(old: ResourceChange, new: ResourceChange) -> bool:
        parent = parents.get(old.urn, "")
        if parent not in renamed:
            return False
        return new.name in (old.name, old.name.replace(name_in(parent), renamed[parent].name, 1))

    return [pair for pair in pairs if not follows_parent(*pair)]


def _is_alike(old: ResourceChange, new: ResourceChange) -> bool:
    """Tell whether they are one object, or differ only in a name that the provider generated."""
    if same_object(CloudObject(new.type, None, new.values), CloudObject(old.type, old.id, old.before)):
        return True

    def agrees(before: Any, after: Any) -> bool:
        are_names = str(before).startswith(old.name) and str(after).startswith(new.name)
        return after == SHOWN_UNKNOWN or are_names or same(before, after)

    return all(
        agrees(old.before.get(key), new.values.get(key)) for key in old.before.keys() | new.values.keys()
    )


def alias_option(runtime: str, old_urn: str, new_urn: str) -> str:
    """Return the resource option, in a program's language, that keeps a renamed resource."""
    by_name, by_urn = _ALIASES.get(runtime, ("", "aliases: [%s]"))
    has_same_parents = old_urn.split("::")[2] == new_urn.split("::")[2]
    return by_name % quoted(name_in(old_urn)) if by_name and has_same_parents else by_urn % quoted(old_urn)
