"""A change that takes several runs: it fails, is held or is killed, and is then continued."""

import pytest

from tests.cutover.machine.real_world import RealWorld
from tests.cutover.test_stories import CUTOVER, EVERYTHING, NETWORK, to_replace
from tests.support.service import both_backends

MID = 'export("vpc", reads("network").require_output("vpc"))'
SOFT = 'Item("web", mentions=[reads("mid").require_output("vpc")])'


def passed_through(estate):
    """Only the last stack uses the network, and the cloud would let its delete through."""
    for scope, program in (("network", NETWORK.format(zone="a")), ("mid", MID), ("apps", SOFT)):
        estate.add_scope(scope, program, vault=not estate.service)
    estate.up("network/dev", "mid/dev", "apps/dev")


def replace_the_network(prepared):
    estate = prepared(passed_through)
    estate.set_program("network", NETWORK.format(zone="b"))
    return estate


@pytest.mark.story
def test_the_same_command_moves_the_consumer_that_failed_and_then_deletes(prepared):
    estate, line = to_replace(prepared), "deploy --step network/dev --downstream"
    estate.cloud.fail("create data/dev/db", times=1)

    first, second = estate.cli(line), estate.cli(line)

    assert (first.code, first.statuses["network/dev"]) == (1, "deferred")
    assert (second.code, second.statuses) == (0, EVERYTHING)
    assert estate.cloud.mutations == [*CUTOVER[:2], *CUTOVER[1:]]


def test_a_held_stack_that_only_passes_the_id_on_keeps_it_standing(prepared):
    estate = replace_the_network(prepared)
    teammate = estate.clone("teammate")
    teammate.cli("hold --step mid/dev --why testing")

    held = estate.cli("deploy --step network/dev --downstream")
    teammate.cli("release --step mid/dev")
    finished = estate.cli("deploy --pending")

    assert held.steps["network/dev"]["deletes_after"] == ["apps/dev", "mid/dev"]
    assert (held.statuses["network/dev"], finished.code) == ("deferred", 0)
    assert estate.cloud.mutations == [
        "create network/dev/vpc",
        "update apps/dev/web",
        "delete network/dev/vpc",
    ]


@both_backends
def test_a_consumer_that_was_killed_after_reading_its_reference_still_counts(prepared):
    estate = replace_the_network(prepared)
    world = RealWorld(estate)
    world.scopes = ["network", "mid", "apps"]

    assert world.run("deploy", ["--step", "network/dev", "--downstream"], "kill", after=1) == "killed"
    world.clear_faults()
    assert {"network/dev", "apps/dev"} <= set(world.pending())
    assert estate.cli("deploy --step network/dev").refused_by == {"output-in-use"}
    estate.deploy("--pending")

    assert estate.cloud.mutations[-2:] == ["update apps/dev/web", "delete network/dev/vpc"]
    assert (estate.cloud.deletes_in_use, world.pending()) == ([], [])


def test_a_targeted_destroy_is_refused_only_for_what_is_used(prepared):
    estate = prepared(passed_through)
    estate.set_program("network", NETWORK.format(zone="a") + '\nItem("spare")')
    estate.up("network/dev")

    refused = estate.cli("destroy --step network/dev --target vpc --yes")
    done = estate.cli("destroy --step network/dev --target spare --yes")

    assert "apps/dev uses vpc, in `mentions` of web" in refused.reasons("output-in-use")
    assert (refused.code, done.code, estate.cloud.mutations[1:]) == (3, 0, ["delete network/dev/spare"])


@pytest.mark.parametrize(
    ("output", "is_edited", "code"),
    [("cidr", False, 0), ("cidr", True, 0), ("vpc", False, 3), ("vpc", True, 3)],
)
def test_a_reader_stops_a_delete_only_if_it_uses_the_object_however_it_is_spelt(
    estate, output, is_edited, code
):
    value = f'reads("network").require_output("{output}")'
    program = f'Item("web", value={value}{".apply(lambda id: id[::-1])" * (output == "vpc")})'
    estate.add_scope("network", NETWORK.format(zone="a"), vault=True)
    estate.add_scope("apps", program, vault=True)
    estate.up("network/dev", "apps/dev")
    estate.write_program("apps", program + '\nItem("more")' * is_edited)
    estate.set_program("network", NETWORK.format(zone="b"))

    run = estate.cli("deploy --step network/dev")

    assert (run.code, len(estate.cloud.mutations)) == (code, 2 if code else 4)


def test_a_consumer_that_arrives_during_the_up_is_seen_by_the_last_check(estate):
    estate.add_scope("network", NETWORK.format(zone="a"), vault=True)
    estate.add_scope("apps", SOFT.replace("mid", "network"), vault=True)
    estate.up("network/dev")
    estate.create_stack("apps/dev")
    estate.set_program("network", NETWORK.format(zone="b"))
    world = RealWorld(estate)
    world.scopes = ["network", "apps"]

    code = world.run("deploy", ["--step", "network/dev"], "teammate")

    assert (code, estate.cloud.mutations) == (3, ["create network/dev/vpc", "create apps/dev/web"])
    estate.deploy("--pending")
    assert estate.cloud.mutations[2:] == ["update apps/dev/web", "delete network/dev/vpc"]


def test_a_personal_stack_only_gets_a_warning(prepared):
    estate = replace_the_network(prepared)
    estate.configure(sandbox_stacks=["mid/*", "apps/*"])

    run = estate.deploy("--step network/dev")

    assert "output-in-use" in run.gates_that("warned")
    assert estate.cloud.deletes_in_use == [("network/dev/vpc", ["apps/dev/web"])]


def test_a_deferred_step_that_turns_out_to_delete_is_refused(estate):
    estate.add_scope("network", 'export("cidr", "10.0")', vault=True)
    estate.add_scope("apps", 'Item("web")', vault=True)
    estate.up("network/dev", "apps/dev")
    estate.write_program("network", 'Item("flag", name="flag")')
    estate.write_program("apps", 'assert lookup("flag")')
    estate.configure(needs={"apps/*": ["network/{stack}"]})

    run = estate.cli("deploy --all")

    assert (run.statuses["apps/dev"], run.refused_by) == ("refused", {"destructive"})
    assert "apps/dev/web" in estate.cloud.objects


def test_a_destroy_takes_a_user_with_no_edge_first(estate):
    estate.add_scope("zone", 'Item("vpc")', vault=True)
    estate.up("zone/dev")
    estate.add_scope("worker", f'Item("web", uses={estate.cloud.contents[0]["uid"]!r})', vault=True)
    estate.up("worker/dev")

    alone = estate.cli("destroy --step zone/dev --yes")
    both = estate.cli("destroy --all --yes --parallel 1")

    assert "destroy --step zone/dev --step worker/dev --downstream" in alone.reasons("output-in-use")
    assert (both.code, estate.cloud.mutations[-2:]) == (0, ["delete worker/dev/web", "delete zone/dev/vpc"])


def test_a_producer_with_a_copy_of_its_consumers_id_does_not_stop_the_destroy_of_both(estate):
    estate.add_scope("network", NETWORK.format(zone="a"), vault=True)
    estate.add_scope("apps", SOFT.replace("mid", "network"), vault=True)
    estate.up("network/dev", "apps/dev")
    web = next(each["uid"] for each in estate.cloud.contents if each["key"] == "apps/dev/web")
    estate.set_program("network", NETWORK.format(zone="a") + f'\nItem("rule", mentions=[{web!r}])')
    estate.up("network/dev")

    assert (estate.cli("destroy --all --yes").code, estate.cloud.contents) == (0, [])


def test_a_readers_own_edit_does_not_stop_a_delete_that_cannot_wait(estate):
    network = NETWORK.replace('zone="{zone}"', 'zone="{zone}", opts=FIRST')
    network = f"FIRST = pulumi.ResourceOptions(delete_before_replace=True)\n{network}"
    reader = 'Item("web", value=reads("network").require_output("cidr"))'
    estate.add_scope("network", network.format(zone="a"), vault=True)
    estate.add_scope("apps", reader, vault=True)
    estate.up("network/dev", "apps/dev")
    estate.write_program("apps", reader + '\nItem("more")')
    estate.set_program("network", network.format(zone="b"))

    estate.deploy("--all")

    assert estate.cloud.mutations[-3:-1] == ["delete network/dev/vpc", "create network/dev/vpc"]


def test_our_refresh_does_not_hide_an_update_that_left_no_history(prepared):
    estate = prepared(passed_through)
    world = RealWorld(estate)
    world.scopes = ["network", "mid", "apps"]
    estate.set_program("apps", SOFT + '\nItem("more", value=1)')
    estate.up("apps/dev")
    estate.set_program("apps", SOFT + '\nItem("more", value=2)')
    assert world.run("deploy", ["--step", "apps/dev"], "kill", after=0) == "killed"
    estate.pulumi("apps/dev", "cancel", "--yes")
    estate.set_program("apps", SOFT + '\nItem("more", value=1)')

    assert estate.cli("refresh --all --yes").code == 0

    assert {*world.pending()} & {"network/dev", "apps/dev"} == {"apps/dev"}


def test_a_first_phase_that_fails_reads_as_failed_and_one_that_works_does_not(prepared):
    estate = replace_the_network(prepared)
    estate.cloud.fail("create network/dev/vpc", times=1)
    estate.cloud.fail("update apps/dev/web", times=1)

    for _ in range(2):
        assert estate.cli("deploy --all").code == 1

    rows = [
        line for line in estate.cli("history --step network/dev").text.splitlines() if "network/dev" in line
    ]
    assert ("first phase" in rows[0], "failed" in rows[1]) == (True, True), rows
