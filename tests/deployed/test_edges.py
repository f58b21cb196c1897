"""Edges that nobody declared, and cycles."""

import shutil

from tests.support.estates import two_levels


def test_a_consumer_of_an_undeployed_stack_names_it(estate):
    estate.add_scope("network", 'export("cidr", "10.0")', vault=True)
    estate.add_scope("apps", 'export("range", reads("network").require_output("cidr"))', vault=True)

    run = estate.inv("apps.diff --stack dev")

    assert (run.code, run.statuses) == (1, {"apps/dev": "failed"})
    assert "pulumi-pipeline deploy --step network/dev" in run.steps["apps/dev"]["error"]
    assert estate.inv("apps.diff --stack dev --upstream").statuses == {"network/dev": "ok", "apps/dev": "ok"}


def test_a_hidden_cycle_ends_with_its_path_and_the_line_that_breaks_it(prepared):
    estate = prepared(two_levels)
    estate.set_program("network", 'reads("apps")\nexport("cidr", "10.0")\nexport("spare", "x")')
    before = estate.snapshot(estate.backend)

    run = estate.inv("deploy --all")

    assert run.code == 2
    assert "apps/dev -> network/dev -> apps/dev" in run.stderr
    assert estate.snapshot(estate.backend) == before
    assert estate.inv("network.dev.diff").code == 0

    line = next(line for line in run.stderr.splitlines() if "ignore_edges:" in line)
    estate.write(".pulumi-pipeline.yaml", f"scopes_dir: deploy\n{line.strip()}\n")
    assert estate.inv("diff --all").code == 0


def test_a_declared_cycle_is_an_error_before_pulumi_is_needed(estate):
    for scope in "abc":
        estate.add_scope(scope)
    estate.configure(needs={"a/*": ["b/{stack}"], "b/*": ["c/{stack}"], "c/*": ["a/{stack}"]})

    run = estate.inv("deploy --all")

    assert run.code == 2
    assert "a/dev -> b/dev -> c/dev -> a/dev" in run.stderr
    assert list(estate.backend.iterdir()) == []


def test_a_reference_found_only_at_its_turn_still_orders_the_run(estate):
    """The name of the second reference is an output that no preview can know."""
    estate.add_scope(
        "a-first", 'export("next", Thing("main").uid.apply(lambda _: "organization/z-last/dev"))', vault=True
    )
    estate.add_scope("z-last", 'reads("a-first")\nexport("value", "found")', vault=True)
    estate.add_scope(
        "b-reader",
        'second = pulumi.StackReference("second", reads("a-first").require_output("next"))\n'
        'export("value", second.require_output("value"))',
        vault=True,
    )

    run = estate.inv("deploy --all --parallel 1")

    assert run.code == 0
    assert sorted(run.steps, key=lambda step: run.steps[step]["started"]) == [
        "a-first/dev",
        "z-last/dev",
        "b-reader/dev",
    ]
    assert run.steps["b-reader/dev"]["outputs"]["values"] == {"value": "found"}


def test_a_state_that_cannot_be_read_is_not_taken_for_no_edges(prepared):
    estate = prepared(two_levels)
    assert estate.inv("graph --deployed --json").steps["apps/dev"]["needs"] == ["network/dev"]
    (estate.backend / ".pulumi/stacks/apps/dev.json").write_text("{ torn")

    run = estate.inv("destroy --all --yes")

    assert run.code == 2
    assert "The state of apps/dev can't be read" in run.stderr


def test_a_step_that_needs_its_declared_producer_applied_is_planned_at_its_turn(estate):
    estate.add_scope("network", vault=True)
    program = 'import os\nassert os.listdir(os.environ["CLOUD"] + "/objects")\nGroup("web")'
    estate.add_scope("apps", program, vault=True)
    estate.configure(needs={"apps/*": ["network/{stack}"]})

    run = estate.inv("apps.deploy --stack dev")

    assert "apps/dev: deferred" in run.stdout
    assert (run.code, run.statuses) == (0, {"network/dev": "ok", "apps/dev": "ok"})
    assert run.operations("apps/dev") == {"web": "create"}

    estate.write_program("network", 'Thing("main", size=2)')
    estate.set_program("apps", "no producer can cure this")
    broken = estate.inv("apps.diff --stack dev").steps["apps/dev"]
    assert broken["status"] == "failed"
    assert broken["error"].count('File "') == broken["error"].count("__main__.py") == 1


def test_a_reference_that_is_secret_as_a_whole_is_still_an_edge(prepared):
    estate = prepared(two_levels)
    options = 'pulumi.ResourceOptions(additional_secret_outputs=["outputs"])'
    estate.set_program("apps", f'pulumi.StackReference("organization/network/dev", opts={options})')
    estate.up("apps/dev")

    assert estate.inv("graph --deployed --json").steps["apps/dev"]["needs"] == ["network/dev"]
    assert estate.inv("list --pending --json").steps == {}


def test_a_state_is_read_again_only_after_its_stack_was_updated(prepared, tmp_path):
    estate = prepared(two_levels)
    estate.add_scope("other", "", stacks=["a", "b"])
    calls, shim = tmp_path / "calls", tmp_path / "shim/pulumi"
    shim.parent.mkdir()
    shim.write_text(f'#!/bin/sh\necho "${{PWD##*/}} $2" >> {calls}\nexec {shutil.which("pulumi")} "$@"\n')
    shim.chmod(0o755)

    def look():
        calls.write_text("")
        run = estate.inv("graph --deployed --json", env={"PATH": f"{shim.parent}:{estate.env['PATH']}"})
        read = {line.split()[0] for line in calls.read_text().splitlines() if line.endswith(" export")}
        return run.steps["apps/dev"]["needs"], read - {"other"}

    assert look() == (["network/dev"], {"apps", "network"})
    assert look() == (["network/dev"], set())
    estate.set_program("apps", 'Group("web")')
    estate.up("apps/dev")
    assert look() == ([], {"apps"})
