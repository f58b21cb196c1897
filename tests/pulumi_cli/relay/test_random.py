"""Seeded property test: the program or the cloud changes its answer between the plan and the apply.

`SEEDS=0-20 pytest tests/pulumi_cli/relay/test_random.py` tries more.
"""

import random

import pytest

from tests.support.seeds import seeds_on_backends

# Each changes what the program asks for when `moved` is true, which it is only in the `up` or from then on.
WAYS = {
    "imported": 'Item("{0}", options(import_="spare" if moved else None), size=2)',
    "renamed": 'Item("{0}-other" if moved else "{0}", size=2)',
    "protected": 'Item("{0}", options(protect=moved), size=2)',
    "dropped": 'if not moved: Item("{0}", size=2)',
    "replaced": 'Item("{0}", size=2, zone="b" if moved else None)',
    "replaced first": 'Item("{0}", size=2, zone="b" if moved else None, delete_first=moved or None)',
    "only read": 'Item.get("{0}", "spare") if moved else Item("{0}", size=2)',
    "other provider": 'Item("{0}", options(provider=south if moved else None), size=2)',
    "other parent": 'Item("{0}", options(parent=group if moved else None), size=2)',
    "other value": 'Item("{0}", size=3 if moved else 2)',
    "added": 'Item("{0}", size=2)\nif moved: Item("{0}-more")',
    "retained": 'Item("{0}", options(retain_on_delete=moved), size=2)',
}
# These delete and replace nothing, so only a review forbids them.
HARMLESS = ("other value", "added", "protected", "retained")
NAMES = ("one", "two", "three")
START = """
options, south, group = pulumi.ResourceOptions, Provider("south", region="south"), Group("group")
"""
BY_THE_PROGRAM = "moved = not pulumi.runtime.is_dry_run()\n"
# The first `up` finds an object that a teammate has just made by hand.
BY_THE_CLOUD = """
import json, os
if not pulumi.runtime.is_dry_run():
    with open(os.environ["CLOUD"] + "/objects/switch", "w") as file:
        json.dump({"key": "switch", "name": "switch"}, file)
moved = bool(lookup("switch"))
"""


def three_items(estate):
    program = START + "\n".join(f'Item("{name}", size=1)' for name in NAMES)
    estate.add_scope("data", program, vault=not estate.service)
    estate.up("data/dev")
    estate.cloud.add("spare", size=2)
    estate.configure(protected_stacks=["*/dev"])


@pytest.mark.parametrize(("seed", "on_service"), seeds_on_backends(4))
def test_the_provider_never_sees_an_operation_that_was_not_allowed(prepared, seed):
    estate, dice = prepared(three_items), random.Random(seed)
    # In turn, so that twelve seeds try every way, and twenty-four try each with and without a review.
    first, is_reviewed = list(WAYS)[seed % len(WAYS)], ((seed + 1) // 2 + seed // len(WAYS)) % 2
    ways = dict(zip(NAMES, [first, dice.choice([first, *HARMLESS])], strict=False))
    lines = [WAYS[ways[name]].format(name) if name in ways else f'Item("{name}", size=2)' for name in NAMES]
    dice.shuffle(lines)
    estate.set_program("data", START + dice.choice([BY_THE_PROGRAM, BY_THE_CLOUD]) + "\n".join(lines))
    before = {each["key"]: each["uid"] for each in estate.cloud.contents}

    flags = f"--approved {estate.cli('diff --all').process.args[-1]}" if is_reviewed else "--all"
    run = estate.cli(f"deploy {flags}")

    items = [each for each in estate.cloud.contents if each["key"] in before]
    assert [call for call in estate.cloud.mutations if call.startswith("delete")] == []
    assert sorted((each["key"], each["uid"]) for each in items) == sorted(before.items())
    if is_reviewed:
        assert set(estate.cloud.mutations) <= {f"update data/dev/{name}" for name in NAMES}
        assert {each["size"] for each in items} <= {1, 2}
        assert '"protect": true' not in (state := estate.pulumi("data/dev", "stack", "export").stdout)
        assert '"retainOnDelete": true' not in state
    assert (run.code == 0) == (first in HARMLESS and not is_reviewed) or run.refused_by == {"settled"}
    assert run.code in (0, 3)
    assert estate.locks == []
