"""A passing error is tried again, through the gates, and on the record."""

import json

import pytest

from tests.pulumi_cli.relay.test_bound import DB, deployed
from tests.support.cloud import THROTTLED
from tests.support.sandbox import TASKS

NO_WAIT = """
from pulumi_pipeline.pulumi_cli.operations import retries

retries.seconds_before = lambda attempt: 0
"""


@pytest.mark.story
def test_a_throttled_deploy_and_destroy_go_on_from_where_they_were(prepared):
    estate = prepared(deployed)
    estate.write("tasks.py", TASKS + NO_WAIT)
    estate.set_program("data", DB + '\nexport("last", Item("last", uses=Item("first").uid).uid)')
    estate.cloud.throttle("create data/dev/last", times=1)
    estate.cloud.throttle("delete data/dev/first", times=1)

    run = estate.deploy()
    step = run.steps["data/dev"]
    destroyed = estate.cli("destroy --all --yes")

    assert (step["attempts"], step["outputs"]["added"]) == (2, ["last"])
    assert run.operations("data/dev") == {"first": "create", "last": "create"}
    assert step["notes"][0].startswith("Attempt 1 failed: last: ")
    assert estate.cloud.mutations.count("create data/dev/first") == 1
    assert (destroyed.code, destroyed.steps["data/dev"]["attempts"], estate.cloud.objects) == (0, 2, set())
    assert len(destroyed.operations("data/dev")) == 4


def test_the_attempts_run_out_on_an_error_that_settings_name(prepared):
    estate = prepared(deployed)
    estate.write("tasks.py", TASKS + NO_WAIT)
    estate.write_program("data", DB + '\nItem("new")')
    estate.configure(settings={"*/dev": {"retries": {"attempts": 2, "on": ["is not ready yet"]}}})
    estate.cloud.fail("create data/dev/new", "the subnet is not ready yet")

    run = estate.cli("deploy --all")

    assert (run.code, run.steps["data/dev"]["attempts"]) == (1, 2)
    assert estate.cloud.mutations == ["create data/dev/new"] * 2


@pytest.mark.parametrize("error", ["504 Gateway Timeout", f"waiting for Item (new) create: {THROTTLED}"])
def test_a_create_that_may_have_made_its_object_is_not_made_again(prepared, error):
    estate = prepared(deployed)
    estate.set_program("data", DB + '\nItem("new")')
    estate.cloud.fail("create data/dev/new", error, times=1)

    run = estate.cli("deploy --all")

    assert (run.code, estate.cloud.mutations) == (1, ["create data/dev/new"])
    assert "It may exist in the cloud" in run.steps["data/dev"]["error"]


@pytest.mark.parametrize("way_out", ["import", "waiver"])
def test_a_later_run_does_not_deploy_over_a_lost_create(prepared, way_out):
    estate = prepared(deployed)
    estate.set_program("data", DB + '\nnew = Item("new [1]")')
    estate.cloud.fail("create data/dev/new*", "504 Gateway Timeout", times=1)
    estate.cli("deploy --all")

    refused = estate.clone("teammate").cli("deploy --pending")

    assert (refused.refused_by, len(estate.cloud.mutations)) == ({"lost-creates"}, 1)
    assert "new [1] (folder:index:Item)" in refused.reasons("lost-creates")
    if way_out == "import":
        estate.cloud.add("found")
        imported = 'Item("new [1]", pulumi.ResourceOptions(import_="found"), name="found")'
        estate.set_program("data", f'{DB}\n{imported}\nItem("more")')
        assert estate.deploy().operations("data/dev") == {"new [1]": "import", "more": "create"}
    else:
        assert estate.deploy("--all --allow lost-creates").gates_that("waived") == {"lost-creates"}


def test_a_lost_create_outlasts_a_deploy_without_it_and_ends_with_its_waiver(prepared):
    estate = prepared(deployed)
    estate.set_program("data", DB + '\nItem("new")')
    estate.cloud.fail("create data/dev/new", "504 Gateway Timeout", times=1)
    estate.cli("deploy --all")
    estate.set_program("data", DB)
    estate.deploy()
    estate.set_program("data", DB + '\nItem("new")')

    refused = estate.cli("deploy --all")

    assert (refused.refused_by, estate.cloud.mutations) == ({"lost-creates"}, ["create data/dev/new"])
    estate.deploy("--all --allow lost-creates")
    estate.set_program("data", DB + '\nItem("other")')
    assert estate.deploy().operations("data/dev") == {"new": "delete", "other": "create"}


def test_a_lost_replacement_can_be_imported_as_advised(prepared):
    estate = prepared(deployed)
    estate.set_program("data", DB + '\nItem("new", name="first")')
    estate.deploy()
    estate.set_program("data", DB + '\nItem("new", name="second")')
    estate.cloud.fail("create data/dev/new", "504 Gateway Timeout", times=1)
    estate.cli("deploy --all")
    estate.cloud.add("second")
    estate.set_program("data", DB + '\nItem("new", pulumi.ResourceOptions(import_="second"), name="second")')

    assert estate.deploy().operations("data/dev") == {"new": "replace"}
    assert estate.cloud.mutations[-1] == "delete data/dev/new"


def with_pending_create(estate, name, kind="folder:index:Item"):
    # `stack import` drops pending operations, so the checkpoint itself is edited.
    file = estate.backend / ".pulumi/stacks/data/dev.json"
    stored = json.loads(file.read_text())
    state = stored["checkpoint"]["latest"]
    resource = state["resources"][-1] | {
        "urn": f"urn:pulumi:dev::data::{kind}::{name}",
        "type": kind,
        "id": "",
    }
    state["pending_operations"] = [{"resource": resource, "type": "creating"}]
    file.write_text(json.dumps(stored))
    file.with_suffix(".json.attrs").unlink(missing_ok=True)


def test_a_pending_create_is_refused_until_it_is_cleared_as_advised(prepared):
    estate = prepared(deployed)
    with_pending_create(estate, "new")
    estate.set_program("data", DB + '\nItem("new")')

    refused = estate.cli("deploy --pending")

    assert (refused.code, refused.refused_by, estate.cloud.mutations) == (3, {"lost-creates"}, [])
    assert "pulumi refresh --clear-pending-creates" in refused.reasons("lost-creates")
    estate.pulumi("data/dev", "refresh", "--clear-pending-creates", "--yes", "--skip-preview")
    assert estate.deploy("--pending").operations("data/dev") == {"new": "create"}


def test_nothing_is_tried_again_over_a_pending_operation(prepared):
    estate = prepared(deployed)
    with_pending_create(estate, "half-made", "folder:index:Other")
    estate.set_program("data", DB + '\nItem("new")')
    estate.cloud.throttle("create data/dev/new", times=1)

    run = estate.cli("deploy --all")

    assert run.statuses == {"data/dev": "failed"}
    assert "Pending operations: creating" in run.steps["data/dev"]["error"]
    assert estate.cloud.mutations == ["create data/dev/new"]
