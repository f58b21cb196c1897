"""Compares our plan with what bare `pulumi preview --json --show-replacement-steps` gives."""

from collections import defaultdict

from pulumi_pipeline.model.property_paths import parse_path
from pulumi_pipeline.render.plan.differences import differences_of

# Pulumi lists these among a replace's reasons, though they are no properties.
NO_PROPERTIES = ("provider", "id", "replaceWith", "deletedWith")


def operations_by_pulumi(steps):
    """By URN, what becomes of each resource that is created, imported, replaced, deleted or updated."""
    ops, olds = defaultdict(set), {}
    for step in steps:
        ops[step["urn"]].add(step["op"])
        if step["op"] in ("replace", "delete", "delete-replaced"):
            olds[step["urn"]] = step["oldState"]
    former_urns = {old["urn"] for urn, old in olds.items() if old["urn"] != urn}
    found = {}
    for urn, taken in ops.items():
        old = olds.get(urn, {})
        if "replace" in taken and "discard-replaced" in taken:
            found[urn] = "import" if "import-replacement" in taken else "create"
        elif "replace" in taken:
            found[urn] = "replace"
        elif taken & {"delete", "delete-replaced"} and urn not in former_urns:
            found[urn] = "forget" if old.get("retainOnDelete") else "delete"
        elif op := next((op for op in ("import", "create", "update") if op in taken), None):
            found[urn] = op
    return found


def assert_same_as_pulumi(digest, changes):
    """The same resources change in the same way, and each path that Pulumi shows is in a row of ours."""
    steps = [step for step in digest["steps"] if "::pulumi:pulumi:Stack::" not in step["urn"]]
    expected, ours = operations_by_pulumi(steps), {change.urn: change for change in changes}
    # We also show what Pulumi passes over: a changed safeguard, and a resource that is now only read.
    more = {urn for urn, each in ours.items() if each.op == "update" and not each.properties and each.options}
    more |= {step["urn"] for step in steps if step["op"] == "read"}
    assert {urn: each.op for urn, each in ours.items() if urn in expected or urn not in more} == expected

    for step in steps:
        if step["op"] not in ("update", "replace") or expected[step["urn"]] == "create":
            continue
        rows = [each for each in differences_of(ours[step["urn"]]) if "doesn't say" not in each.remark]
        for path in {*(step.get("detailedDiff") or ()), *step.get("diffReasons", ())} - {*NO_PROPERTIES}:
            keys = tuple(part for part in parse_path(path) if isinstance(part, str))
            shown = any(row.shape[: len(keys)] == keys[: len(row.shape)] for row in rows)
            assert shown, f"{path} of {step['urn']} is not in the plan"

    order = [(step["urn"], step["op"]) for step in steps]
    for urn, change in ours.items():
        if change.op == "replace" and not change.retained and (urn, "delete-replaced") in order:
            is_first = order.index((urn, "delete-replaced")) < order.index((urn, "replace"))
            assert change.delete_first == is_first, urn
