"""What happens around an apply: a teammate deploys, a provider dies, or the run is told to stop."""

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
