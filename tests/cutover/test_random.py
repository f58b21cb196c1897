"""Seeded property test: whatever goes, and wherever the run ends, nothing is deleted while in use.

`SEEDS=0-20 pytest tests/cutover/test_random.py` tries more.
"""

import copy
import random
import signal

import pytest

from tests.support.cloud import wait_until
from tests.support.seeds import seeds_on_backends

TROUBLES = (signal.SIGKILL, "fail", signal.SIGTERM)


def random_estate(dice, size):
    """Each stack's items, each with its zone, the earlier items that it uses, and if those replace it."""
    stacks, earlier = {}, []
    for scope in dice.sample("abcd", size):
        stacks[scope] = {}
        for name in "xy"[: dice.randint(1, 2)]:
            uses = dice.sample(earlier[-3:], min(len(earlier), dice.randint(1, 2)))
            stacks[scope][name] = {"zone": 0, "uses": uses, "follows": dice.random() < 0.6}
            earlier.append((scope, name))
    return stacks, earlier


def changed(dice, stacks, order):
    stacks = copy.deepcopy(stacks)
    # One that another stack uses is always replaced, unless it is then removed.
    scope, name = dice.choice(
        [
            used
            for at, items in stacks.items()
            for item in items.values()
            for used in item["uses"]
            if used[0] != at
        ]
    )
    stacks[scope][name]["zone"] = 1
    # Of two more, at least one is removed.
    for (scope, name), odds_to_stay in zip(dice.sample(order[:-1], 2), (0.5, 0), strict=True):
        if dice.random() < odds_to_stay:
            stacks[scope][name]["zone"] = 1
            continue
        del stacks[scope][name]
        for item in (item for items in stacks.values() for item in items.values()):
            item["uses"] = [used for used in item["uses"] if used != (scope, name)]
    return stacks


def program(scope, items):
    read = sorted({other for item in items.values() for other, _ in item["uses"]} - {scope})
    lines = [f'{other} = reads("{other}")' for other in read]
    for name, item in items.items():
        uses = (
            f"{used}.uid" if at == scope else f'{at}.require_output("{used}")' for at, used in item["uses"]
        )
        uses = f"[{', '.join(uses)}]"
        replace_on = ["uses"] if item["follows"] else []
        lines += [
            f'{name} = Item("{name}", zone={item["zone"]}, uses={uses}, replace_on={replace_on})',
            f'export("{name}", {name}.uid)',
        ]
    return "\n".join(lines)


def as_a_fresh_deploy(stacks):
    return sorted(
        (f"{scope}/dev/{name}", item["zone"], [f"{at}/dev/{used}" for at, used in item["uses"]])
        for scope, items in stacks.items()
        for name, item in items.items()
    )


def as_it_is(cloud):
    keys = {each["uid"]: each["key"] for each in cloud.contents}
    return sorted((each["key"], each["zone"], [keys[uid] for uid in each["uses"]]) for each in cloud.contents)


@pytest.mark.parametrize(("seed", "on_service"), seeds_on_backends(1))
def test_nothing_is_deleted_in_use_and_pending_finishes(estate, seed):
    dice, cloud = random.Random(seed), estate.cloud
    before, order = random_estate(dice, size=3 + seed // 2 % 2)
    after = changed(dice, before, order)
    for scope, items in before.items():
        estate.add_scope(scope, program(scope, items), vault=not estate.service)
    estate.up(*(f"{scope}/dev" for scope in before))
    for scope, items in after.items():
        estate.write_program(scope, program(scope, items))
    estate.push()
    cloud.forget_calls()
    trouble, calls_before = TROUBLES[seed % len(TROUBLES)], dice.randint(1, 4)

    run = estate.start("pulumi-pipeline", "deploy --all")
    wait_until(lambda: len(cloud.mutations) >= calls_before or run.process.poll() is not None, "the run", 280)
    if trouble == "fail":
        cloud.fail("[cud][rpe][edl]*")  # Each create, update and delete.
    else:
        run.process.send_signal(trouble)
    run.finish()
    wait_until(lambda: not estate.processes, "Pulumi to end")
    cloud.mend()

    assert estate.clone("other").cli("deploy --pending").code == 0
    assert cloud.deletes_in_use == []
    assert as_it_is(cloud) == as_a_fresh_deploy(after)
    assert estate.cli("list --pending --json").steps == {}
