"""Checks and bakes on real Pulumi. The order of events is tested on the model, in `test_on_a_model.py`."""

import signal

import pytest

from tests.cutover.test_stories import NETWORK
from tests.support.cloud import wait_until
from tests.support.service import both_backends

APP = 'export("web", Item("web", zone="{zone}").uid)'
DATA = """
vpc = reads("network").require_output("vpc")
Item("db", uses=vpc, replace_on=["uses"])
export("vpc", vpc)
"""
HOOK = """
import os, time
from pulumi_pipeline import namespace

def hook(step, outputs):
    with open("../hook-calls", "a") as calls:
        calls.write(step)
    while not os.path.exists("../go-on"):
        time.sleep(0.05)

ns = namespace(on_outputs=hook)
"""


def two_environments(estate):
    estate.add_scope("app", APP.format(zone="a"), stacks=("staging", "prod"), vault=not estate.service)
    estate.up("app/staging", "app/prod")


def uids(estate):
    return {each["uid"] for each in estate.cloud.contents}


@pytest.mark.story
def test_a_consumer_fails_its_check_and_the_estate_goes_back_to_the_same_objects(prepared):
    estate = prepared(two_levels)
    before = uids(estate)
    # It passes only on the network that the database has now.
    [network] = (each["uid"] for each in estate.cloud.contents if each.get("zone"))
    check = f"sh -c 'echo no route; grep -q {network} $PULUMI_PIPELINE_OUTPUTS'"
    estate.configure(protected_stacks=["*/*"], settings={"data/*": {"verify": check, "verify_for": "0"}})
    estate.set_program("network", NETWORK.format(zone="b"))
    review = estate.cli("diff --all")

    done = estate.cli(f"deploy --approved {review.process.args[-1]} --revert-on-failure")

    assert (done.code, done.refused_by) == (3, {"verified"})
    assert "| no route" in done.reasons("verified")
    assert done.report["reverted"]["ok"] and uids(estate) == before
    assert done.report["notes"][-1] == "data/dev didn't pass its check. Put back: network/dev, data/dev."
    assert estate.cloud.deletes_in_use == []


def two_levels(estate):
    for scope, program in (("network", NETWORK.format(zone="a")), ("data", DATA)):
        estate.add_scope(scope, program, vault=not estate.service)
    estate.up("network/dev", "data/dev")


@both_backends
def test_a_bake_holds_production_and_the_deletes_until_another_clone_goes_on(prepared):
    estate = prepared(two_environments)
    log = estate.base / "checks"
    settings = {"verify": f"sh -c 'echo $PULUMI_STACK >> {log}'", "bake": "1d"}
    estate.configure(promotion={"prod": ["staging"]}, settings={"*/staging": settings})
    # A diff that never settles must not start the clock again.
    estate.set_program("app", APP.format(zone="b") + '\nimport time\nItem("stamp", at=str(time.time()))')

    first = estate.cli("deploy --all")
    status = estate.cli("status")

    assert (first.code, set(first.statuses.values())) == (0, {"deferred"})
    assert sorted(estate.cloud.mutations) == ["create app/staging/stamp", "create app/staging/web"]
    assert "Wave 2 of 2: app/prod." in first.text
    assert "waits for app/staging, which bakes until" in status.text

    estate.configure(promotion={"prod": ["staging"]}, settings={"*/staging": settings | {"bake": "1s"}})
    second = estate.clone("scheduler").cli("deploy --pending")

    assert (second.code, set(second.statuses.values())) == (0, {"ok"})
    assert [each for each in estate.cloud.mutations[2:] if each.endswith("web")] == [
        "create app/prod/web",
        "delete app/prod/web",
        "delete app/staging/web",
    ]
    assert [line.rpartition("/")[2] for line in log.read_text().split()] == ["staging"] * 3
    assert estate.cli("list --pending --json").steps == {}


def test_a_kill_in_the_hook_leaves_the_stack_pending(prepared):
    estate = prepared(two_environments)
    estate.pulumi("app/staging", "config", "set", "release", "2")
    estate.set_tasks(HOOK)
    calls, line = estate.root.with_name("hook-calls"), "deploy --step app/staging"
    run = estate.start("pulumi-pipeline", line)
    wait_until(calls.exists, "the hook", 280)
    run.process.send_signal(signal.SIGKILL)
    run.finish()

    assert list(estate.cli("list --pending --json").steps) == ["app/staging"]

    calls.with_name("go-on").touch()
    assert estate.cli(f"{line} --pending").code == 0
    assert calls.read_text() == "app/staging" * 2
    assert estate.cli("list --pending --json").steps == {}
