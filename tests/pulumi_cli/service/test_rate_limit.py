"""Pulumi Cloud answers 429."""

from tests.support.estates import two_levels
from tests.support.service import service_only

pytestmark = service_only


def test_it_is_waited_out(prepared):
    estate = prepared(two_levels)
    estate.set_program("network", 'export("cidr", "10.1")\nexport("spare", "x")')
    for call in ("GET /api/user/stacks", "GET */updates", "POST */preview", "POST */dev/update"):
        estate.service.throttle(1, call)

    run = estate.deploy("--step network/dev")

    assert "Pulumi Cloud is limiting requests" in run.text
    assert [each["result"] for each in estate.service["acme/network/dev"]["updates"]] == ["succeeded"] * 2


def test_the_wait_ends_with_the_steps_clock(prepared):
    estate = prepared(two_levels)
    estate.service.throttle(100, "POST */preview")

    run = estate.cli("diff --step network/dev --step-timeout 4s")

    assert "Timed out" in run.steps["network/dev"]["error"]


def test_that_of_esc_is_waited_out_too(estate):
    estate.add_scope("network", 'export("size", pulumi.Config().require("size"))')
    estate.write("deploy/network/Pulumi.dev.yaml", "environment: [shared/base]\n")
    estate.service.set_environment("acme/shared/base", {"network:size": "small"})
    estate.service.throttle(1, "POST */open")

    run = estate.cli("diff --all")

    assert run.steps["network/dev"]["outputs"]["values"] == {"size": "small"}
