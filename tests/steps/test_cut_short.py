"""What happens around an apply: a teammate deploys, a provider dies, or the run is told to stop."""

from tests.support.cloud import wait_until

APPS = 'Item("web", name="web", allow=reads("network").require_output("cidr"), size={})'


def two_stacks(estate):
    estate.add_scope("network", 'export("cidr", "10.0")')
    estate.add_scope("apps", APPS.format(1))
    estate.up("network/dev", "apps/dev")


def test_a_producer_that_is_deployed_meanwhile_is_no_perpetual_diff(prepared):
    estate = prepared(two_stacks)
    estate.set_program("apps", APPS.format(2))
    teammate = estate.clone("second")
    teammate.write_program("network", 'export("cidr", "10.1")')
    estate.cloud.stall("update *")
    run = estate.start("pulumi-pipeline", "deploy --step apps/dev")
    estate.cloud.wait_for("update apps/dev/web")

    teammate.pulumi("network/dev", "up", "--yes", "--skip-preview")
    estate.cloud.mend()
    run.finish()

    assert (run.code, run.gates_that("warned")) == (0, {"settled"})
    assert "the outputs of network/dev have changed since it read them" in run.reasons("settled")
    assert "perpetual" not in run.text


def test_a_provider_that_dies_after_a_create_is_not_run_again(prepared):
    estate = prepared(two_stacks)
    estate.set_program("apps", APPS.format(1) + '\nItem("cache")')
    estate.cloud.die_after("create *")

    run = estate.cli("deploy --step apps/dev")

    assert (run.code, estate.cloud.mutations) == (1, ["create apps/dev/cache"])
    assert "the create of cache (folder:index:Item). It may exist" in run.steps["apps/dev"]["error"]


HOOK = """
from pulumi_pipeline import namespace

ns = namespace(on_outputs=lambda step, outputs: open("../heard", "a").write(step))
"""


def test_a_deploy_that_is_stopped_after_its_up_stays_pending(prepared):
    estate = prepared(two_stacks)
    estate.set_tasks(HOOK)
    estate.set_program("apps", APPS.format(2))
    estate.cloud.stall("read *")
    run = estate.start("pulumi-pipeline", "deploy --step apps/dev")
    estate.cloud.wait_for("read apps/dev/web")

    run.process.terminate()
    estate.cloud.mend()

    assert (run.finish().code, estate.locks, (estate.base / "heard").exists()) == (130, [], False)
    job = estate.clone("job")
    assert job.deploy("--pending").statuses == {"apps/dev": "ok"}
    assert (estate.base / "heard").read_text() == "apps/dev"
    assert job.cli("list --pending --json").steps == {}


def test_a_signal_ends_the_wait_for_a_retry_and_a_command(prepared):
    estate = prepared(two_stacks)
    estate.set_program("apps", APPS.format(2))
    estate.cloud.throttle("update *", times=None)

    for line, sign in (
        ("deploy --step apps/dev", "Trying again in"),
        ("exec --step apps/dev -- sh -c 'echo begun $((6*7)); sleep 600'", "begun 42"),
    ):
        run = estate.start("pulumi-pipeline", line)
        assert any(sign in said for said in run.process.stdout)
        run.process.terminate()
        assert (run.finish().code, estate.locks) == (130, [])
        wait_until(lambda: not estate.processes, "every process to end")

    assert estate.cloud.mutations == ["update apps/dev/web"]
