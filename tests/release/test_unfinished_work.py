"""Work that the release `3191aee` began can be finished. Never make these files again with a later one.

That release made all of `3191aee/`, on Pulumi 3.125. Only a machine's paths were taken out. It deployed four
stacks, of which apps reads network and shop reads data, and then ran:

    deploy --step data/dev --step shop/dev --sandbox pr-7 --until 3d
    deploy --step network/dev --downstream --yes              # replaces the vpc, and apps/dev fails
    diff --step data/dev --downstream --report review.json    # replaces the db, and adds a cache
    hold --step data/dev --why 'a backup is running'          # by a second person
"""

from pathlib import Path

import pytest

from tests.release.support import restore

RELEASE = Path(__file__).with_name("3191aee")


@pytest.fixture
def team(estate):
    restore(estate, RELEASE)
    return estate.clone("later")


def test_a_cutover_that_stopped_halfway_waits_for_its_consumer_and_is_finished(team):
    alone = team.cli("deploy --step network/dev --yes")
    assert "output-in-use" in alone.refused_by and team.cloud.mutations == []

    # This is the command that the old release printed.
    run = team.cli("deploy --step network/dev --step apps/dev --pending")

    assert (run.code, run.statuses) == (0, {"network/dev": "ok", "apps/dev": "ok"})
    assert team.cloud.mutations == ["update apps/dev/server", "delete network/dev/vpc"]
    vpc = team.cloud["network/dev/vpc"]
    assert (vpc["zone"], team.cloud["apps/dev/server"]["mentions"]) == ("b", [vpc["uid"]])
    assert team.cloud.deletes_in_use == []


def test_a_sandbox_is_listed_updated_and_destroyed_without_its_bases(team):
    bases = [each for each in team.cloud.contents if "-sbx-" not in each["key"]]
    [listed] = team.cli("status --json").report["sandboxes"]
    assert (listed["name"], listed["steps"]) == ("pr-7", ["data/dev", "shop/dev"])
    assert listed["until"] == "2027-01-03T20:21:28.990890Z"

    assert team.cli("deploy --step data/dev --step shop/dev --sandbox pr-7 --until 1d --yes").code == 0
    db = team.cloud["data/dev-sbx-pr-7/db"]
    assert (db["zone"], team.cloud["shop/dev-sbx-pr-7/web"]["mentions"]) == ("b", [db["uid"]])

    assert team.cli("destroy --sandbox pr-7 --yes").code == 0
    assert (team.cloud.contents, team.cloud.deletes_in_use) == (bases, [])
    assert not list(team.backend.glob(".pulumi/stacks/*/*-sbx-*.json"))


def test_a_hold_refuses_a_reviewed_plan_which_is_applied_once_it_is_released(team):
    apply = f"deploy --approved {RELEASE}/review.json"
    held = team.cli(apply)
    assert held.refused_by == {"hold"} and "a backup is running" in held.reasons("hold")
    assert team.cloud.mutations == []

    assert team.clone("second").cli("release --step data/dev").code == 0
    run = team.cli(apply)

    assert (run.code, run.statuses) == (0, {"data/dev": "ok", "shop/dev": "ok"})
    assert "approved" in run.gates_that("passed")
    assert sorted(team.cloud.mutations[:2]) == ["create data/dev/cache", "create data/dev/db"]
    assert team.cloud.mutations[2:] == ["update shop/dev/web", "delete data/dev/db"]
    assert team.cloud.deletes_in_use == []
