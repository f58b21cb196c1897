"""A step that is up to date is not applied, and a preview is made neither too late nor for nothing."""

import threading

import pytest

from tests.engine.test_order import own_cache  # noqa: F401
from tests.support.cloud import wait_until
from tests.support.estates import two_levels
from tests.support.fake_runner import Script

HOOK = """
from pulumi_pipeline import namespace

ns = namespace(on_outputs=lambda step, outputs: print(f"hook of {step}: {sorted(outputs.items())}"))
"""


def once(script, event):
    """Return a function for `Script.on` that keeps its worker until the event has happened."""
    return lambda context: wait_until(lambda: event in script.events, event, seconds=20)


def one_scope(*up_to_date):
    script = Script({"app/a": (), "app/b": ()})
    script.has_lanes, script.up_to_date = True, set(up_to_date)
    return script


def test_an_up_to_date_step_gets_its_hooks_with_no_apply_no_check_and_no_turn():
    script = one_scope("app/b")
    script.on["apply", "app/a"] = once(script, ("ok", "app/b"))

    report = script.carry_out(parallel=None)

    assert [(each.status, each.applied) for each in report.steps] == [("ok", True), ("ok", False)]
    assert [kind for kind, name in script.events if name == "app/b"] == ["plan", "compare", "finish", "ok"]


@pytest.mark.parametrize("is_stale", [False, True])
def test_a_step_that_needs_an_apply_after_all_waits_for_its_turn(is_stale):
    script = one_scope("app/b")
    script.moves["app/b"] = is_stale
    script.on["compare", "app/b"] = lambda context: script.up_to_date.clear()
    # The first step is still being applied long after the second has found that out.
    passes = threading.Semaphore(0)
    script.still_running = lambda waiting: "app/b" in waiting and not script.up_to_date and passes.release()
    script.on["apply", "app/a"] = lambda context: passes.acquire(timeout=20)

    report = script.carry_out(parallel=None)

    assert [(each.status, each.applied) for each in report.steps] == [("ok", True), ("ok", True)]
    assert script.events.index(("ok", "app/a")) < script.events.index(("apply", "app/b"))
    assert script.those("replan") == ["app/b"] * is_stale


def producer_with_a_surprise():
    script = Script({"net/a": (), "app/a": (), "other/a": ()}, reads={"app/a": {"net/a"}})
    script.exports, script.moves["app/a"] = {"net/a"}, 1
    script.on["verify", "net/a"] = once(script, ("early", "app/a"))
    return script


def test_a_consumer_is_previewed_during_its_producers_check_and_applied_after_it():
    script = producer_with_a_surprise()
    # Its turn comes while that preview still runs.
    script.on["early", "app/a"] = lambda context: (
        once(script, ("ok", "net/a"))(context),
        script.events.append(("previewed", "app/a")),
    )

    assert script.carry_out(parallel=3).exit_code == 0

    assert script.those("early") == ["app/a"]
    at = script.events.index
    assert at(("apply", "net/a")) < at(("early", "app/a")) < at(("finish", "net/a"))
    assert at(("previewed", "app/a")) < at(("compare", "app/a")) < at(("apply", "app/a"))


@pytest.mark.parametrize("keep_going", [False, True])
def test_an_early_preview_takes_no_consumer_past_a_failed_check(keep_going):
    script = producer_with_a_surprise()
    script.failing = {("verify", "net/a")}

    report = script.carry_out(["net/a", "app/a"], parallel=2, request={"keep_going": keep_going})

    assert [each.status for each in report.steps] == ["failed", "skipped"]
    assert [kind for kind, name in script.events if name == "app/a"] == ["plan", "early"]


def test_an_early_preview_that_fails_costs_only_time():
    script = producer_with_a_surprise()
    script.failing = {("early", "app/a")}

    assert script.carry_out(parallel=3).exit_code == 0
    assert "app/a" in script.those("apply")


@pytest.mark.story
def test_a_deploy_runs_up_only_where_there_is_something_to_record(prepared):
    estate = prepared(two_levels)
    estate.set_tasks(HOOK)
    before = estate.snapshot(estate.backend)

    idle = estate.deploy()

    assert estate.snapshot(estate.backend) == before
    assert [(step["status"], step["applied"]) for step in idle.steps.values()] == [("ok", False)] * 2
    assert "settled" not in {gate["name"] for gate in idle.gates}
    assert "hook of apps/dev: [('range', '10.0')]" in idle.text

    # The consumer's plan is empty, but it has still to record the new value of an output that it ignores.
    estate.set_program("network", 'export("cidr", "10.0")\nexport("spare", "y")')

    assert [step["applied"] for step in estate.deploy().steps.values()] == [True, True]
    assert not estate.cli("list --pending --json").steps
