"""No record is deleted while another is the same object, and old copies come back."""

import pytest

from tests.cutover.machine.real_world import RealWorld
from tests.cutover.test_stories import NETWORK, to_replace
from tests.support.service import both_backends

QUEUE = 'export("queue", Item("{0}", name="{1}", takes_over=True).name)'
WORKER = 'Item("web", mentions=[reads("network").require_output("queue")])'


def a_queue_and_its_worker(estate):
    estate.add_scope("network", QUEUE.format("queue", "orders"), vault=True)
    estate.add_scope("apps", WORKER, vault=True)
    estate.up("network/dev", "apps/dev")


def rename_halfway(prepared):
    estate = prepared(a_queue_and_its_worker)
    estate.set_program("network", QUEUE.format("queue", "sales"))
    estate.cloud.fail("update apps/dev/web", times=1)
    assert estate.cli("deploy --all").code == 1
    estate.set_program("network", QUEUE.format("queue", "orders"))
    return estate


def names(estate):
    return [each["name"] for each in estate.cloud.contents if each["key"].startswith("network/")]


def test_a_reverted_rename_keeps_the_queue(prepared):
    estate = rename_halfway(prepared)

    run = estate.deploy("--pending")

    assert sorted(each["op"] for each in run.steps["network/dev"]["resources"]) == ["delete", "restore"]
    assert (names(estate), estate.cloud.deletes_in_use) == (["orders"], [])


def test_an_old_copy_that_is_the_live_object_is_only_forgotten(prepared):
    estate = rename_halfway(prepared)
    # As an earlier release leaves it: the queue is made again, and its delete has yet to happen.
    estate.cloud.fail("delete *")
    estate.pulumi("network/dev", "up", "--yes", "--skip-preview", check=False)
    estate.cloud.mend()

    run = estate.deploy("--pending")

    assert "forget" in run.steps["network/dev"]["changes"]
    assert (names(estate), estate.cloud.deletes_in_use) == (["orders"], [])


def test_a_new_name_in_the_program_needs_its_alias(prepared):
    estate = prepared(a_queue_and_its_worker)
    estate.set_program("network", QUEUE.format("orders", "orders"))

    run = estate.cli("deploy --all")

    assert (run.refused_by, estate.cloud.mutations) == ({"output-in-use"}, [])
    assert 'add this option: aliases=[pulumi.Alias(name="queue")]' in run.reasons("output-in-use")


def test_an_object_that_another_stack_holds_too_is_not_deleted(estate):
    for scope in ("one", "other"):
        estate.add_scope(scope, QUEUE.format("queue", "orders"), vault=True)
    estate.up("one/dev", "other/dev")
    estate.set_program("one", "")

    deployed, destroyed = estate.cli("deploy --step one/dev"), estate.cli("destroy --step one/dev --yes")

    for run in (deployed, destroyed):
        assert "is the same object as queue in other/dev" in run.reasons("output-in-use")
    assert (deployed.code, destroyed.code, len(estate.cloud.contents)) == (3, 3, 1)


def test_like_names_in_two_namespaces_leave_the_cutover_on(estate):
    config = '\nThing("config", metadata={{"name": "config", "namespace": "{}"}})'
    uses = 'Item("web", uses=reads("network").require_output("vpc"))'
    estate.add_scope("network", NETWORK.format(zone="a") + config.format("a"), vault=True)
    estate.add_scope("apps", uses, vault=True)
    estate.up("network/dev", "apps/dev")
    estate.write_program("network", NETWORK.format(zone="b"))
    estate.set_program("apps", uses + config.format("b"))

    run = estate.deploy()

    assert (run.steps["network/dev"]["deletes_after"], estate.cloud.deletes_in_use) == (["apps/dev"], [])


@both_backends
@pytest.mark.story
def test_a_reverted_cutover_ends_on_the_original_objects(prepared):
    estate = to_replace(prepared)
    original = [each["uid"] for each in estate.cloud.contents]
    estate.cloud.fail("update apps/dev/web", times=1)
    assert estate.cli("deploy --pending").code == 1
    estate.set_program("network", NETWORK.format(zone="a"))
    estate.cloud.forget_calls()

    review = estate.cli("diff --pending")
    estate.deploy(f"--approved {review.process.args[-1]}")

    assert [review.steps[step]["changes"] for step in ("network/dev", "data/dev")] == [
        {"restore": 1, "delete": 1}
    ] * 2
    assert "the newer object, which the restore sets aside" in review.text
    assert estate.cloud.mutations == ["delete data/dev/db", "delete network/dev/vpc"]
    assert [each["uid"] for each in estate.cloud.contents] == original


def test_pending_operations_stop_a_deploy_that_would_delete_the_copy_to_restore(prepared):
    estate = rename_halfway(prepared)
    estate.set_program("network", QUEUE.format("queue", "sales") + '\nItem("more", value=1)')
    estate.cloud.fail("update apps/dev/web", times=1)
    assert estate.cli("deploy --all").code == 1
    estate.set_program("network", QUEUE.format("queue", "sales") + '\nItem("more", value=2)')
    world = RealWorld(estate)
    world.scopes = ["network", "apps"]
    assert world.run("deploy", ["--all"], "kill", after=0) == "killed"
    estate.pulumi("network/dev", "cancel", "--yes")
    estate.set_program("network", QUEUE.format("queue", "orders") + '\nItem("more", value=1)')
    estate.cloud.forget_calls()

    run = estate.cli("deploy --all")

    assert (run.code, estate.cloud.mutations) == (1, [])
    assert "An old copy of queue may have to be kept" in run.steps["network/dev"]["error"]
