"""A network is replaced under a database, which an application uses: three stacks, one run."""

import json

import pytest

from tests.ci.test_jobs import commands, waves
from tests.support.service import both_backends

NETWORK = 'vpc = Item("vpc", zone="{zone}")\nexport("vpc", vpc.uid)\nexport("cidr", "10.0")'
DATA = """
db = Item("db", uses=reads("network").require_output("vpc"), replace_on=["uses"])
export("db", db.uid)
"""
APPS = 'Item("web", uses=reads("data").require_output("db"))'
EVERYTHING = {"network/dev": "ok", "data/dev": "ok", "apps/dev": "ok"}
CUTOVER = [
    "create network/dev/vpc",
    "create data/dev/db",
    "update apps/dev/web",
    "delete data/dev/db",
    "delete network/dev/vpc",
]


def three_levels(estate):
    for scope, program in (("network", NETWORK.format(zone="a")), ("data", DATA), ("apps", APPS)):
        estate.add_scope(scope, program, vault=not estate.service)
    estate.up("network/dev", "data/dev", "apps/dev")


def to_replace(prepared):
    estate = prepared(three_levels)
    estate.set_program("network", NETWORK.format(zone="b"))
    return estate


@pytest.mark.story
@both_backends
def test_a_reviewed_cutover_creates_in_order_and_deletes_in_reverse_in_one_job(prepared):
    estate = to_replace(prepared)
    estate.configure(protected_stacks=["*/dev"])

    review = estate.cli("diff --step network/dev --downstream")
    jobs = estate.cli(f"ci --for github --approved {review.process.args[-1]}")
    [command] = commands(jobs)
    run = estate.clone("job").cli(command.removeprefix("pulumi-pipeline "))

    assert waves(jobs) == [[["network/dev", "data/dev", "apps/dev"]]]
    assert review.report["notes"] == [
        "Cutover, phase 1 of 2: create and update network/dev, data/dev, apps/dev.",
        "Cutover, phase 2 of 2: then delete from data/dev (the old db), network/dev (the old vpc).",
    ]
    assert (run.code, run.statuses, run.report["notes"]) == (0, EVERYTHING, [])
    assert (estate.cloud.mutations, estate.cloud.deletes_in_use) == (CUTOVER, [])
    assert run.operations("network/dev") == {"vpc": "replace"}
    assert [step["deletes_after"] for step in run.steps.values()] == [["data/dev"], ["apps/dev"], []]
    assert estate.cli("list --pending --json").steps == {}


@both_backends
def test_after_a_consumer_fails_the_old_resources_stand_until_pending_finishes(prepared):
    estate = to_replace(prepared)
    estate.cloud.fail("update apps/dev/web")

    failed = estate.cli("deploy --pending")
    status = estate.cli("status")

    assert failed.statuses == {"network/dev": "deferred", "data/dev": "deferred", "apps/dev": "failed"}
    assert "Still to be deleted: network/dev (the old vpc), data/dev (the old db)" in failed.text
    old_vpc = next(each for each in failed.steps["network/dev"]["resources"] if each["name"] == "vpc")
    assert f"In network/dev that is: vpc (folder:index:Item, id {old_vpc['id']})." in failed.text
    assert "a cutover has still to delete the old vpc" in " ".join(status.text.split())
    assert estate.cloud.mutations == CUTOVER[:3]

    alone = estate.cli("deploy --step data/dev --exclusive")
    assert alone.refused_by == {"output-in-use"}
    assert "apps/dev uses db, in `uses` of web, and this run doesn't move it" in alone.reasons(
        "output-in-use"
    )

    estate.cloud.mend()
    estate.cloud.forget_calls()
    assert estate.clone("other").cli("deploy --pending").statuses == EVERYTHING
    assert (estate.cloud.mutations, estate.cloud.deletes_in_use) == (CUTOVER[2:], [])


def test_an_output_and_its_last_use_go_in_one_run(prepared):
    estate = prepared(three_levels)
    estate.set_program("data", "")

    assert estate.cli("deploy --step data/dev --downstream").refused_by == {"output-in-use"}
    estate.set_program("apps", 'Item("web")')
    run = estate.deploy("--step data/dev --step apps/dev")

    assert estate.cloud.mutations == ["update apps/dev/web", "delete data/dev/db"]
    assert run.steps["data/dev"]["outputs"]["removed"] == ["db"]
    assert json.loads(estate.pulumi("data/dev", "stack", "output", "--json").stdout) == {}


def test_a_consumer_that_is_not_selected_is_named(prepared):
    estate = to_replace(prepared)

    refused = estate.cli("deploy --step network/dev")

    assert "data/dev uses vpc, in `uses` of db" in refused.reasons("output-in-use")
    assert "deploy --step network/dev --downstream" in refused.reasons("output-in-use")
    assert (refused.code, refused.refused_by, estate.cloud.mutations) == (3, {"output-in-use"}, [])


def test_a_delete_that_moves_no_consumer_takes_one_up(prepared):
    estate = prepared(three_levels)
    estate.set_program("network", NETWORK.format(zone="a") + '\nItem("spare")')
    estate.up("network/dev")
    estate.set_program("network", NETWORK.format(zone="a"))
    estate.set_program("data", DATA + 'Item("cache")')

    estate.deploy("--step network/dev --step data/dev")

    assert estate.cloud.mutations[1:] == ["delete network/dev/spare", "create data/dev/cache"]
    history = json.loads(estate.pulumi("network/dev", "stack", "history", "--json").stdout)
    assert [each["result"] for each in history] == ["succeeded"] * 3


def test_what_cannot_wait_is_refused_unless_cutover_is_off(prepared):
    estate = to_replace(prepared)
    estate.configure(settings={"network/dev": {"cutover": False}})
    turned_off = estate.cli("diff --step network/dev --step data/dev")
    estate.configure()
    estate.set_program("network", NETWORK.format(zone="b").replace("zone=", "delete_first=True, zone="))

    gap = estate.cli("deploy --all")

    assert turned_off.steps["network/dev"]["deletes_after"] == []
    assert "data/dev uses vpc, in `uses` of db, and will be without it" in turned_off.reasons("output-in-use")
    assert (gap.refused_by, estate.cloud.mutations) == ({"output-in-use"}, [])
    assert "since it is deleted before it is replaced" in gap.reasons("output-in-use")


def test_a_program_that_fails_in_the_first_phase_keeps_its_outputs(prepared):
    estate = prepared(three_levels)
    before = estate.pulumi("network/dev", "stack", "output", "--json").stdout
    estate.set_program("network", "assert pulumi.runtime.is_dry_run()\n" + NETWORK.format(zone="b"))

    run = estate.cli("deploy --all")

    assert (run.statuses["network/dev"], run.steps["network/dev"]["deletes_after"]) == (
        "failed",
        ["data/dev"],
    )
    assert estate.pulumi("network/dev", "stack", "output", "--json").stdout == before


def test_a_resource_that_is_replaced_in_each_run_is_not_deleted_from_under_its_consumer(prepared):
    estate = prepared(three_levels)
    estate.set_program(
        "data", "import time\n" + DATA.replace("replace_on", "zone=str(time.time_ns()), replace_on")
    )

    run = estate.cli("deploy --step data/dev --step apps/dev --allow settled")

    assert "apps/dev uses db, in `uses` of web, even after its deploy" in run.reasons("output-in-use")
    assert (run.code, estate.cloud.mutations) == (3, ["create data/dev/db", "update apps/dev/web"])


def test_a_fixed_name_in_use_is_neither_replaced_nor_handed_over_unawares(estate):
    queue = 'export("queue", Item("queue", name="orders", zone="{}").name)'
    estate.add_scope("network", queue.format("a"), vault=True)
    estate.add_scope("apps", 'Item("web", queue=reads("network").require_output("queue"))', vault=True)
    estate.up("network/dev", "apps/dev")
    estate.set_program("network", queue.format("b"))

    gap = estate.cli("deploy --all")
    estate.set_program("network", "")
    estate.set_program("apps", 'reads("network")\nItem("web", queue=Item("own", name="orders").name)')
    estate.cloud.forget_calls()
    refused = estate.cli("deploy --all")
    estate.configure(settings={"network/dev": {"cutover": False}})
    estate.deploy()

    assert (gap.refused_by, refused.refused_by) == ({"output-in-use"}, {"output-in-use"})
    assert "apps/dev uses queue through `queue` of network/dev" in gap.reasons("output-in-use")
    assert "apps/dev would create own over queue" in refused.reasons("output-in-use")
    assert estate.cloud.mutations == ["delete network/dev/queue", "create apps/dev/own"]
