"""Seeded random programs go through bare `pulumi preview --json` and through `diff`, and must agree.

`SEEDS=0-20 pytest tests/render/test_differential.py` tries more.
"""

import copy
import json
import random

import msgspec
import pytest

from pulumi_pipeline.model.report import ResourceChange
from tests.render.differential import assert_same_as_pulumi
from tests.support.seeds import seeds_on_backends

START = """
from pulumi import Alias, CustomTimeouts, ResourceOptions, ResourceTransformResult
south, group, made = Provider("south", region="south"), Group("group"), {}
def stamp(args):
    return ResourceTransformResult({**args.props, "stamp": 1}, args.opts)
def label(args):
    return pulumi.ResourceTransformationResult({**args.props, "label": 1}, args.opts)
anchor = Item("anchor", ResourceOptions(transforms=[stamp]))
"""
# Options that a resource may have from the start. `{other}` is an earlier resource.
OPTIONS = {
    "retain_on_delete": "True",
    "delete_before_replace": "True",
    "ignore_changes": '["size"]',
    "replace_on_changes": '["tags"]',
    "parent": "group",
    "provider": "south",
    "depends_on": "[{other}]",
    "deleted_with": "{other}",
    "additional_secret_outputs": '["size"]',
    "custom_timeouts": 'CustomTimeouts(create="5m")',
    "transformations": "[label]",
    "version": '"1.0.0"',
    # Pulumi 3.125 passes over these.
    "hide_diffs": '["spec"]',
    "replacement_trigger": '"first"',
}
VALUE_EDITS = ("size", "tag changed", "tag added", "tag removed", "rule first", "rule dropped", "secret")
EDITS = (
    *VALUE_EDITS,
    *(
        "nothing",
        "zone",
        "zone, name fixed",
        "dropped",
        "renamed",
        "aliased",
        "aliased and replaced",
        "option",
    ),
    *("imported", "imported in place", "now read", "another read", "was read", "was read, imported"),
    *("protected", "unprotected and replaced", "trigger", "changed by hand", "deleted by hand"),
)


class Resource:
    def __init__(self, name, inputs, options):
        self.key = self.name = name
        # An option's value is source code. So is an input's that starts with "=".
        self.inputs, self.options = inputs, options
        self.reads = None
        self.exists = True

    def __str__(self):
        if not self.exists:
            return f"made[{self.key!r}] = anchor"
        if self.reads:
            return f"made[{self.key!r}] = Item.get({self.name!r}, {self.reads!r})"
        options = ", ".join(f"{name}={value}" for name, value in self.options.items())
        inputs = ", ".join(
            f"{name}={value[1:] if str(value).startswith('=') else repr(value)}"
            for name, value in self.inputs.items()
        )
        return f"made[{self.key!r}] = Item({self.name!r}, ResourceOptions({options}), {inputs})"


def random_resource(dice, name, earlier):
    inputs = {
        "size": 1,
        "zone": "a",
        "tags": {"team": "shop", "a.b": "dotted"},
        "spec": {"rules": [{"port": 443}, {"port": 80}]},
        "password": "first-password",
    }
    other = f"made[{dice.choice(earlier)!r}]" if earlier else "anchor"
    if dice.random() < 0.4:
        inputs |= {"uses": f"={other}.uid", "replace_on": dice.choice([[], ["uses"]])}
    chosen = dice.sample(list(OPTIONS), dice.randrange(4))
    return Resource(name, inputs, {option: OPTIONS[option].format(other=other) for option in chosen})


def edit_values(kind, inputs):
    tags, rules = inputs["tags"], inputs["spec"]["rules"]
    match kind:
        case "size":
            inputs["size"] = 2
        case "tag changed":
            tags["a.b"] = "other"
        case "tag added":
            tags["cost"] = "4410"
        case "tag removed":
            tags.pop("team", None)
        case "rule first":
            rules.insert(0, {"port": 22})
        case "rule dropped":
            del rules[0]
        case "secret":
            inputs["password"] = "second-password"


def edited(kind, old, dice, cloud):
    """Return the resource after this kind of edit. Some kinds also set up `old`, or the cloud."""
    spare = f"spare-{old.name}"
    if kind in ("protected", "unprotected and replaced"):
        # With a dependency, another's replace could reach it, and Pulumi would refuse the whole plan.
        old.inputs.pop("uses", None)
        old.options = {"protect": "True"}
    elif kind in ("now read", "zone, name fixed"):
        old.inputs["name"] = old.name
    elif kind == "trigger":
        old.options["replacement_trigger"] = '"first"'
    if "read" in kind or "imported" in kind:
        cloud.add(spare, size=7)
    new = copy.deepcopy(old)
    for value_edit in (kind, *dice.sample(VALUE_EDITS, dice.randrange(2) * (kind != "nothing"))):
        edit_values(value_edit, new.inputs)
    if "zone" in kind or "replaced" in kind:
        new.inputs["zone"] = "b"
    if "imported" in kind:
        new.inputs, new.options = {"name": spare, "size": dice.choice([7, 8])}, {"import_": repr(spare)}
    if kind == "renamed" or "aliased" in kind:
        new.name += "-renamed"
    if "aliased" in kind:
        new.options["aliases"] = f"[Alias(name={old.name!r})]"
    if kind == "option":
        option = dice.choice(["provider", "parent", "retain_on_delete"])
        if not new.options.pop(option, None):
            new.options[option] = OPTIONS[option]
    if kind == "unprotected and replaced":
        new.options = {}
    if kind == "trigger":
        new.options["replacement_trigger"] = '"second"'
    old.exists, new.exists = kind != "imported", kind != "dropped"
    old.reads = spare if kind.startswith("was read") else None
    new.reads = {"now read": old.name, "another read": spare}.get(kind)
    return new


def program(resources):
    return "\n".join([START, *map(str, resources)])


@pytest.mark.parametrize(("seed", "on_service"), seeds_on_backends(4))
def test_the_plan_has_what_bare_pulumi_shows(estate, seed):
    dice, before, after = random.Random(seed), [], []
    kinds = dice.sample(EDITS, len(EDITS))
    for number, kind in enumerate(kinds):
        before.append(random_resource(dice, f"item-{number}", [each.key for each in before]))
        after.append(edited(kind, before[-1], dice, estate.cloud))
    estate.add_scope("data", program(before), vault=not estate.service)
    estate.up("data/dev")
    estate.set_program("data", program(after))
    estate.cloud.edit(
        f"data/dev/item-{kinds.index('changed by hand')}", tags={"by": "hand"}, spec={"rules": []}
    )
    estate.cloud.delete(f"data/dev/item-{kinds.index('deleted by hand')}")
    flags = ["--refresh"] * (seed % 4 > 1)

    bare = estate.pulumi("data/dev", "preview", "--json", "--show-replacement-steps", *flags)
    ours = estate.cli(" ".join(["diff --all", *flags]))

    changes = msgspec.convert(ours.steps["data/dev"]["resources"], list[ResourceChange])
    assert {"create", "import", "update", "replace", "delete"} <= {each.op for each in changes}
    assert_same_as_pulumi(json.loads(bare.stdout), changes)
    assert "-password" not in ours.text + str(ours.report)
