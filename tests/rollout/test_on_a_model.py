"""Roll-outs step by step, on the real engine over the model of Pulumi."""

from dataclasses import replace
from datetime import timedelta

import pytest

from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.deployed.runs import read_runs
from tests.cutover.machine.programs import Item, Use
from tests.cutover.machine.rollout_world import BAKED, BOTH, CHECKED, HOUR, RolloutWorld

ITEMS = {"i0": Item("a"), "i1": Item("b", (Use("i0", "soft"),))}
REPLACED = ITEMS | {"i0": Item("a", zone=1)}
RESIZED = ITEMS | {"i0": Item("a", size=1)}
LATER = HOUR + timedelta(seconds=10)


@pytest.fixture
def begin(monkeypatch):
    """Give a world whose stacks are all proven, and which then has a commit of other programs."""

    def with_settings(settings, items=REPLACED):
        world = RolloutWorld(monkeypatch)
        monkeypatch.setattr("pulumi_pipeline.deployed.runs.check_login", lambda stack: None)
        monkeypatch.setattr("pulumi_pipeline.deployed.runs.find_pulumi", lambda stack: None)
        world.settings = settings
        world.start(ITEMS, "ab")
        world.let_pass(LATER)
        assert deploy(world, "--pending --wait") == 0 and not world.pending()
        world.commit(items, [])
        world.ups.clear(), world.checks.clear()
        return world

    return with_settings


def deploy(world, line, **trouble):
    return world.run("deploy", line.split(), **trouble)


def statuses(world):
    return {step.id: step.status for step in world.report.steps}


def count(world, label, environment="dev"):
    return [each["label"] for each in world.backends[environment].objects.values()].count(label)


def waived(world):
    runs = read_runs(Deployed(world.pipeline).inventory, list(world.pipeline.stacks.values()), 20).runs
    return {(each.gate, *each.steps) for run in runs for each in run.waived}


def test_a_failed_check_stops_consumers_and_is_run_again_with_no_up(begin):
    world = begin({"a/dev": CHECKED}, RESIZED)
    world.broken = {"a/dev"}

    assert deploy(world, "--all") == 3 and world.ups == ["a/dev"]
    assert deploy(world, "--step b/dev") == 3 and "has not passed its check" in world.said
    assert deploy(world, "--step a/prod") == 3 and "has not passed its check" in world.said
    world.broken.clear()
    assert deploy(world, "--step a/dev") == 0

    assert (world.ups, world.checks) == (["a/dev"], ["a/dev"] * 2)
    assert not world.report.steps[0].applied and world.pending() == ["a/prod"]


def test_a_runner_that_dies_in_the_check_leaves_the_stack_pending(begin):
    world = begin({"a/dev": CHECKED}, RESIZED)

    assert deploy(world, "--step a/dev", trouble="die in a check") == "killed"

    assert "a/dev" in world.pending()


def test_a_producers_old_object_stands_until_its_consumer_has_passed(begin):
    world = begin({"b/dev": CHECKED})
    world.broken = {"b/dev"}

    assert deploy(world, "--step */dev") == 3
    assert deploy(world, "--step a/dev") == 0 and count(world, "i0") == 2
    assert "b/dev, which has not passed its check" in world.said
    world.broken.clear()
    assert deploy(world, "--step */dev --pending") == 0 and count(world, "i0") == 1


def test_it_also_stands_for_a_consumer_that_no_longer_reads_it(begin):
    world = begin({"b/dev": BAKED}, {"i1": Item("b"), "i2": Item("a")})

    assert deploy(world, "--step b/dev") == deploy(world, "--step a/dev") == 0
    assert count(world, "i0") == 1
    world.let_pass(LATER)
    assert deploy(world, "--step a/dev") == 0 and count(world, "i0") == 0


def test_a_bake_ends_only_with_a_second_pass(begin):
    world = begin({"a/dev": BOTH})

    assert deploy(world, "--all") == 0
    assert statuses(world) == {"a/dev": "deferred", "b/dev": "ok", "a/prod": "deferred", "b/prod": "deferred"}
    assert deploy(world, "--pending") == 0 and (world.ups, world.checks) == (["a/dev", "b/dev"], ["a/dev"])
    world.let_pass(LATER)
    assert deploy(world, "--step a/prod --downstream") == 0 and "must pass its check again" in world.said
    world.broken = {"a/dev"}
    assert deploy(world, "--pending") == 3 and count(world, "i0") == 2 and "a/prod" not in world.ups
    world.broken.clear()
    assert deploy(world, "--pending") == 0 and not world.pending()


@pytest.mark.parametrize(
    ("second", "is_promoted"), [(RESIZED, True), (ITEMS | {"i0": Item("a", size=2)}, False)]
)
def test_only_a_new_version_starts_the_clock_again(begin, second, is_promoted):
    world = begin({"a/dev": BOTH}, RESIZED)
    deploy(world, "--step a/dev")
    world.let_pass(LATER / 2)
    # Its files differ either way, as they do after an edit to a comment.
    world.commit(second, [])
    world._digests["a"] = type(world.digests("a"))("abc", "0")
    deploy(world, "--step a/dev")
    world.let_pass(LATER / 2)

    assert deploy(world, "--pending") == 0

    assert world.ups[:2] == ["a/dev"] * 2 and ("a/prod" in world.ups) == is_promoted


def test_wait_goes_through_every_bake_in_one_run(begin):
    world = begin(dict.fromkeys(("a/dev", "b/dev", "a/prod", "b/prod"), BOTH))
    began = world.now

    assert deploy(world, "--all --wait") == 0

    assert set(statuses(world).values()) == {"ok"} and not (world.pending() or world.early)
    assert 2 * HOUR < world.now - began < 3 * HOUR


def test_a_program_that_was_left_before_it_had_baked_is_not_promoted(begin):
    world = begin({"a/dev": BAKED}, RESIZED)
    deploy(world, "--step a/dev")
    world.commit(ITEMS | {"i0": replace(ITEMS["i0"], size=2)}, [])
    deploy(world, "--step a/dev")
    world.let_pass(LATER)
    world.commit(RESIZED, [])

    assert deploy(world, "--step a/prod") == 3 and "left it before" in world.said


def test_a_waived_check_counts_as_a_pass_and_is_on_record(begin):
    world = begin({"a/dev": CHECKED}, RESIZED)
    world.broken = {"a/dev"}
    deploy(world, "--step a/dev")

    assert deploy(world, "--pending --allow verified") == 0

    assert not world.pending() and ("verified", "a/dev") in waived(world)


def test_a_waived_bake_is_on_record_and_still_needs_the_check(begin):
    world = begin({"a/dev": BOTH})
    world.broken = {"a/dev"}
    assert deploy(world, "--all --allow promotion") == 3 and count(world, "i0") == 2
    world.broken.clear()

    assert deploy(world, "--all --allow promotion") == 0

    assert count(world, "i0") == count(world, "i0", "prod") == 1
    assert any(each[0] == "promotion" and {"a/dev", "a/prod"} <= {*each} for each in waived(world))


@pytest.mark.parametrize(
    "damage", [("pass/1", "pass/2"), ('"at":"', '"at":"x'), ('"update":"2020', '"update":"2019')]
)
def test_a_record_that_is_unreadable_or_for_another_update_is_no_pass(begin, damage):
    world = begin({"a/dev": CHECKED}, ITEMS)
    record = world.backends["dev"].histories["a"][0]

    record["message"] = record["message"].replace(*damage)

    assert world.pending() == ["a/dev"]


def test_a_stack_with_no_check_gets_no_record(begin):
    world = begin({"b/dev": CHECKED})

    assert deploy(world, "--all") == 0

    assert {each["kind"] for each in world.backends["dev"].histories["a"]} == {"update"}


def test_a_checked_consumer_is_waited_for_even_if_no_state_shows_its_use(begin):
    world = begin({"b/dev": CHECKED}, ITEMS | {"i2": Item("a")})
    deploy(world, "--all")
    world.commit(ITEMS | {"i2": Item("a", zone=1)}, [])
    world.broken = {"b/dev"}

    assert deploy(world, "--step */dev") == 3 and count(world, "i2") == 2


def test_production_keeps_a_dropped_resource_until_its_delete_has_been_checked(begin, monkeypatch):
    world = begin({"b/dev": CHECKED}, {"i0": ITEMS["i0"], "i2": Item("b")})
    monkeypatch.setattr(
        "pulumi_pipeline.rollout.command.why_it_fails",
        lambda *_: None if count(world, "i1") else "It is gone.",
    )

    assert deploy(world, "--all") == 3

    assert (count(world, "i1"), count(world, "i1", "prod"), count(world, "i2", "prod")) == (0, 1, 1)


def test_a_run_ends_while_its_dropped_resource_waits_for_an_earlier_waves_delete(begin, monkeypatch):
    world = begin({"a/dev": CHECKED, "b/dev": BAKED}, {"i1": Item("b"), "i2": Item("a")})
    assert deploy(world, "--step */dev") == 0
    previews, preview = iter(range(10)), world.preview
    monkeypatch.setattr(world, "preview", lambda *given: (next(previews), preview(*given))[1])

    assert deploy(world, "--step b/prod --allow promotion") == deploy(world, "--step a/prod") == 0

    assert count(world, "i0", "prod") == 1 and "follows a/dev" in world.said
