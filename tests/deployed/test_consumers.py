"""What a producer's outputs mean for the stacks that read them: who is behind, and what may go."""

import json

from tests.support.estates import NETWORK, SECRET, three_levels, two_levels


def test_only_a_rotated_secret_breaks_expect_no_changes(prepared):
    estate = prepared(three_levels)
    assert estate.inv("network.diff --stack dev --expect-no-changes").code == 0

    estate.set_program("network", NETWORK.replace(SECRET, SECRET + "-2"))
    run = estate.inv("network.diff --stack dev --expect-no-changes")

    assert (run.code, run.refused_by) == (3, {"no-changes"})
    assert "output admin" in run.reasons("no-changes")


def test_an_output_in_use_stays_and_an_unused_one_goes(prepared):
    estate = prepared(two_levels)
    estate.set_program("network", "")

    refused = estate.inv("network.dev.deploy")

    assert (refused.code, refused.refused_by) == (3, {"output-in-use"})
    assert "apps/dev still uses `cidr`, and would break" in refused.reasons("output-in-use")
    assert "--step network/dev --downstream" in refused.reasons("output-in-use")

    estate.set_program("network", 'export("cidr", "10.0")')
    run = estate.inv("network.dev.deploy")

    assert run.code == 0
    assert "output-in-use" in run.gates_that("passed")
    assert json.loads(estate.pulumi("network/dev", "stack", "output", "--json").stdout) == {"cidr": "10.0"}


def test_one_commit_can_drop_both_an_output_and_its_use(prepared):
    estate = prepared(two_levels)
    estate.write_program("network", 'export("spare", "x")')
    estate.set_program("apps", 'Group("web")')

    run = estate.inv("deploy --all")

    assert run.statuses == {"network/dev": "ok", "apps/dev": "ok"}
    assert "output-in-use" in run.gates_that("passed")


def test_a_producer_is_not_destroyed_under_its_consumer(prepared):
    estate = prepared(two_levels)

    refused = estate.inv("network.destroy --stack dev --yes")

    assert (refused.code, refused.refused_by) == (3, {"output-in-use"})
    assert list(refused.steps) == ["network/dev"]
    assert "--downstream" in refused.reasons("output-in-use")
    assert list(estate.inv("--dry network.destroy --stack dev --downstream").steps) == [
        "apps/dev",
        "network/dev",
    ]


def test_a_consumer_left_behind_is_named_and_pending(prepared):
    estate = prepared(two_levels)
    assert estate.inv("list --pending --json").steps == {}
    estate.set_program("network", 'export("cidr", "10.9")\nexport("spare", "x")')

    run = estate.inv("network.deploy --stack dev")

    assert list(run.steps) == ["network/dev"]
    assert "Now behind" in run.stdout
    assert "pulumi-pipeline deploy --step apps/dev" in run.stdout
    assert estate.inv("list --pending --json").steps["apps/dev"]["why"] == ["behind network/dev"]
    # A targeted apply renews its snapshot of the outputs, and applies nothing that follows from them.
    assert estate.inv("apps.dev.deploy --target **::web").code == 0
    assert estate.inv("deploy --pending").statuses == {"apps/dev": "ok"}
    assert estate.inv("list --pending --json").steps == {}


def test_downstream_skips_a_consumer_whose_outputs_stay(prepared):
    estate = prepared(two_levels)
    estate.set_program("network", 'Group("new")\nexport("cidr", "10.0")\nexport("spare", "x")')

    run = estate.inv("network.deploy --stack dev --downstream")

    assert (run.code, run.statuses) == (0, {"network/dev": "ok", "apps/dev": "skipped"})


def test_a_consumer_that_the_relay_cannot_serve_is_deferred(prepared, tmp_path):
    estate = prepared(two_levels)
    estate.set_program("network", 'export("cidr", "10.9")\nexport("spare", "x")')
    # Like a version manager's shim, this starts the real CLI with a PATH of its own.
    shim = tmp_path / "shim/pulumi"
    shim.parent.mkdir()
    shim.write_text(f'#!/bin/sh\nPATH="{estate.env["PATH"]}"\nexec pulumi "$@"\n')
    shim.chmod(0o755)

    run = estate.inv("diff --all", env={"PATH": f"{shim.parent}:{estate.env['PATH']}"})

    assert (run.code, run.statuses) == (0, {"network/dev": "ok", "apps/dev": "deferred"})
    assert "relay" in run.steps["apps/dev"]["reason"]
    assert not run.steps["apps/dev"]["previewed"]
