"""Reverts and removals that meet checks, bakes and second runs, on the real engine over the model."""

import os
from collections import Counter
from datetime import timedelta

import pytest

from tests.cutover.machine.programs import Item, Use
from tests.cutover.machine.rollout_back_machine import BackMachine
from tests.cutover.machine.rollout_back_world import BackWorld
from tests.cutover.machine.rollout_world import BAKED, BOTH, CHECKED, HOUR

USES = (Use("i0", "soft"),)
LATER = HOUR + timedelta(seconds=10)
FIRST, LAST = map(int, os.environ.get("MODEL_SEEDS", "0-199").split("-"))


def test_the_state_machine_with_reverts_and_removals(monkeypatch):
    """`MODEL_SEEDS=5000-5999` plays other sequences."""
    world, seen = BackWorld(monkeypatch), Counter()
    for seed in range(FIRST, LAST + 1):
        machine = BackMachine(world, seed, size=2 + seed % 2)
        try:
            machine.play(length=5 + seed % 7)
        except Exception as error:
            error.add_note(f"MODEL_SEEDS={seed}-{seed}")
            raise
        seen += machine.seen

    if LAST - FIRST >= 100:
        assert seen.keys() >= {"exit 0", "exit 1", "exit 3", "waited", "went back to the same objects"}


def version(zone=0, size=0, consumer_size=0):
    return {"i0": Item("a", zone=zone, size=size), "i1": Item("b", USES, size=consumer_size)}


@pytest.fixture
def begin(monkeypatch):
    """Give a world whose stacks all run the first version, and are proven on it."""

    def with_settings(settings):
        world = BackWorld(monkeypatch)
        world.settings = settings
        world.start(version(), "ab")
        assert deploy(world, "--pending --wait") == 0 and not world.pending()
        return world

    return with_settings


def release(world, items, line="--step */dev", **trouble):
    world.commit(items, [])
    return deploy(world, line, **trouble)


def deploy(world, line, **trouble):
    return world.run("deploy", line.split(), **trouble)


def revert(world, line, **trouble):
    return world.run("revert", line.split(), **trouble)


def objects(world, label, field="uid"):
    return [each[field] for each in world.objects if each["label"] == label]


def used(world, field):
    """Give a field of the object that the consumer uses."""
    [[uid]] = objects(world, "i1", "mentions")
    return next(each[field] for each in world.objects if each["uid"] == uid)


def fail_if(world, monkeypatch, is_broken):
    def check(command, stack, *more):
        return "It is broken." if is_broken() else world.check(command, stack, *more)

    monkeypatch.setattr("pulumi_pipeline.rollout.command.why_it_fails", check)


@pytest.mark.parametrize("baking", ["a/dev", "b/dev"])
@pytest.mark.parametrize("line", ["--step */dev", "--step a/dev --downstream", "--run {}"])
def test_a_revert_during_a_bake_ends_with_the_original_objects_and_no_bake(begin, baking, line):
    world = begin({baking: BOTH})
    originals = world.uids()
    assert release(world, version(zone=1, consumer_size="*" in line), "--all") == 0

    assert revert(world, line.format(world.report.run)) == 0

    assert {each["uid"] for each in world.objects} <= originals and len(world.objects) == 2
    assert {step.status for step in world.report.steps if step.stack == "dev"} == {"ok"}
    assert deploy(world, "--pending") == 3 and used(world, "zone") == 0


def test_a_producer_that_fails_before_its_consumers_are_reached_is_put_back(begin, monkeypatch):
    world = begin({"a/dev": CHECKED})
    originals = world.uids()
    fail_if(world, monkeypatch, lambda: world.running["a/dev"] == world.files_at(world.head, "a"))

    assert release(world, version(zone=1, consumer_size=1), "--all --revert-on-failure") == 3

    assert world.report.notes[-1] == "a/dev didn't pass its check. Put back: a/dev."
    assert (world.uids(), objects(world, "i1", "size")) == (originals, [0])


def test_a_new_stack_that_failed_does_not_keep_its_producer_from_going_back(begin, monkeypatch):
    world = begin({"b/dev": CHECKED})
    dev, original = world.backends["dev"], objects(world, "i0")
    dev.states["b"], dev.histories["b"] = {}, []
    dev.objects = {name: each for name, each in dev.objects.items() if each["label"] == "i0"}
    fail_if(world, monkeypatch, lambda: used(world, "zone") == 1)

    assert release(world, version(zone=1), "--step */dev --revert-on-failure") == 3

    assert objects(world, "i0") == original and world.report.reverted.ok


def test_what_the_run_only_updated_is_not_replaced_unasked(begin, monkeypatch):
    world = begin({"b/dev": CHECKED})
    items = version() | {"i1": Item("b", USES, follows=True)}
    release(world, items)
    fail_if(world, monkeypatch, lambda: objects(world, "i1", "mentions") == [[]])
    before = objects(world, "i1")

    assert release(world, items | {"i1": Item("b")}, "--step b/dev --revert-on-failure") == 3

    assert objects(world, "i1") == before and "Not put back: b/dev." in world.report.notes[-1]


def test_going_back_from_a_killed_deploy_takes_the_hold(begin):
    world = begin({})
    killed = release(world, version(size=1) | {"i2": Item("a")}, trouble="kill", after=1)
    world.backends["dev"].locked.clear()
    world.backends["dev"].states["a"]["pending_operations"] = []

    assert (killed, revert(world, "--step a/dev")) == ("killed", 0)

    assert deploy(world, "--step a/dev") == 3 and objects(world, "i0", "size") == [0]


def test_a_first_phase_that_was_reverted_is_not_promoted(begin):
    world = begin({"a/dev": CHECKED, "b/dev": CHECKED})
    world.broken = {"b/dev"}
    release(world, version(zone=1))
    world.broken.clear()
    assert revert(world, f"--run {world.report.run}") == 0

    assert deploy(world, "--step */prod") == 3 and "reverted there" in world.said


@pytest.mark.parametrize("settings", [BAKED, BOTH])
def test_going_back_to_a_version_that_never_baked_does_not_promote_it(begin, settings):
    world = begin({"a/dev": settings})
    release(world, version(size=1))
    release(world, version(size=2))
    assert revert(world, "--step a/dev") == 0
    world.ups.clear()

    assert release(world, version(size=1), "--pending") == 0 and "a/prod" not in world.ups

    world.let_pass(LATER)
    assert deploy(world, "--pending") == 0 and not (world.pending() or world.early)


@pytest.mark.parametrize("baking", ["a/dev", "b/dev"])
def test_a_failed_run_goes_back_to_the_release_that_was_baking_and_no_further(begin, monkeypatch, baking):
    world = begin({baking: BOTH})
    release(world, version(zone=1))
    stood, [live] = world.uids(), objects(world, "i1", "mentions")
    fail_if(world, monkeypatch, lambda: world.running["a/dev"] == world.files_at(world.head, "a"))

    assert release(world, version(zone=2), "--step */dev --revert-on-failure") == 3

    assert objects(world, "i1", "mentions") == [live] and stood <= world.uids()
    assert world.running["a/dev"] != world.files_at(world.head, "a")


def test_a_run_that_only_finished_an_earlier_release_does_not_take_that_back(begin, monkeypatch):
    world = begin({"a/dev": BOTH, "b/prod": CHECKED})
    release(world, version(zone=1))
    world.let_pass(LATER)
    live = used(world, "uid")
    # Production fails only once its old object has gone, which is after dev's has.
    prod = world.backends["prod"].objects
    world.settings["a/prod"] = CHECKED
    fail_if(
        world, monkeypatch, lambda: [each["zone"] for each in prod.values() if not each["mentions"]] == [1]
    )
    world.commit(version(zone=1), [])

    assert deploy(world, "--pending --revert-on-failure --keep-going --allow promotion") == 3

    assert objects(world, "i0") == [live] and "a/dev" not in world.revert_holds


def test_an_object_that_an_earlier_run_made_is_not_deleted_unasked(begin, monkeypatch):
    world = begin({"b/dev": CHECKED})
    world.broken = {"b/dev"}
    release(world, version(zone=1))
    stood = world.uids()
    world.broken.clear()
    fail_if(world, monkeypatch, lambda: used(world, "zone") != 0)

    assert release(world, version(zone=2), "--step */dev --revert-on-failure") == 3

    assert used(world, "zone") == 0 and stood <= world.uids()
    assert (
        f"To finish the revert, run: pulumi-pipeline revert --run {world.report.run}"
        in world.report.notes[-1]
    )
    assert revert(world, f"--run {world.report.run}") == 0 and objects(world, "i0", "zone") == [0]


def test_stacks_that_the_failed_run_left_as_they_were_are_not_applied_again(begin, monkeypatch):
    world = begin({"b/dev": CHECKED})
    fail_if(world, monkeypatch, lambda: objects(world, "i1", "size") == [1])
    world.ups.clear()

    assert release(world, version(consumer_size=1), "--step */dev --revert-on-failure") == 3

    assert world.ups == ["b/dev", "b/dev"]
    assert world.report.notes[-1] == "b/dev didn't pass its check. Put back: b/dev."


def test_a_check_that_fails_after_the_bake_names_the_run_to_revert(begin):
    world = begin({"a/dev": BOTH})
    release(world, version(zone=1))
    bad = world.report.run
    world.let_pass(LATER)
    world.broken = {"a/dev"}

    assert deploy(world, "--pending --revert-on-failure") == 3

    assert f"revert --run {bad}" in world.said


@pytest.mark.parametrize("settings", [BAKED, BOTH])
def test_a_removed_stack_stands_until_its_former_consumer_has_baked(begin, settings):
    world = begin({"b/dev": settings})
    world.removed = {"a"}

    assert release(world, {"i1": Item("b")}, "--pending") == 0
    assert deploy(world, "--pending") == deploy(world, "--step a/dev") == 0
    assert objects(world, "i0") and "b/dev, which bakes until" in world.said

    world.let_pass(LATER)
    assert deploy(world, "--pending") == 0 and not (objects(world, "i0") or world.pending() or world.early)


def test_a_removed_stack_stands_until_its_former_consumer_has_passed(begin):
    world = begin({"b/dev": CHECKED})
    world.removed, world.broken = {"a"}, {"b/dev"}

    assert release(world, {"i1": Item("b")}, "--pending") == 3

    assert deploy(world, "--step a/dev") == 0 and objects(world, "i0")


def test_a_removed_stack_waits_for_a_check_behind_a_former_reader_that_has_none(monkeypatch):
    world, others = BackWorld(monkeypatch), {"i1": Item("b"), "i2": Item("c", (Use("i1", "soft"),))}
    world.settings = {"c/dev": BAKED}
    world.start(version() | {"i2": others["i2"]}, "abc")
    assert deploy(world, "--pending --wait") == 0
    world.removed = {"a"}

    assert release(world, others | {"i2": Item("c", others["i2"].uses, size=1)}, "--pending") == 0

    assert deploy(world, "--step a/dev") == 0 and objects(world, "i0")
