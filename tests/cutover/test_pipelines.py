"""`promotion` and a pipeline of many jobs both take a deploy in two phases."""

from tests.ci.test_jobs import commands, waves
from tests.cutover.test_stories import NETWORK, to_replace


def test_a_cutover_is_one_job(prepared):
    estate = to_replace(prepared)

    jobs = estate.cli("ci --for github --pending")

    assert waves(jobs) == [[["network/dev", "data/dev", "apps/dev"]]]
    assert "deploy --step=network/dev --step=data/dev --step=apps/dev " in commands(jobs)[0]


def test_a_first_phase_counts_for_promotion_only_in_its_own_run(estate):
    stacks = ("dev", "prod")
    estate.add_scope("network", NETWORK.format(zone="a"), stacks, vault=True)
    estate.add_scope("apps", 'Item("web", uses=reads("network").require_output("vpc"))', stacks, vault=True)
    estate.up(*(f"{scope}/{stack}" for scope in ("network", "apps") for stack in stacks))
    estate.configure(promotion={"prod": "dev"})
    estate.set_program("network", NETWORK.format(zone="b"))
    estate.cloud.fail("update apps/dev/web", times=1)

    assert estate.cli("deploy --stack dev").statuses["network/dev"] == "deferred"
    assert "network/dev has never successfully" in estate.cli("network deploy prod").reasons("promotion")
    run = estate.cli("deploy --all")

    assert (set(run.statuses.values()), estate.cloud.deletes_in_use) == ({"ok"}, [])
    assert estate.cloud.mutations[-2:] == ["delete network/dev/vpc", "delete network/prod/vpc"]
