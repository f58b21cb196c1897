"""Applying on real Pulumi: failures, locks, settings, and what is left alone."""

import json
import shlex
import subprocess

import pytest

from tests.support.estates import one_stack
from tests.support.vault import SECRETS_PROVIDER


@pytest.mark.story
def test_a_failure_on_dev_never_reaches_prod_and_pending_takes_it_up(estate):
    estate.add_scope("network", stacks=["dev", "prod"], vault=True)
    estate.cloud.fail("create network/dev/main")

    run = estate.inv("network.deploy --all")

    assert (run.code, run.statuses) == (1, {"network/dev": "failed", "network/prod": "skipped"})
    assert "the cloud refused to create network/dev/main" in run.steps["network/dev"]["error"]
    assert f"Full log: {run.steps['network/dev']['log']}" in run.stdout
    assert estate.cloud.objects == set()

    estate.cloud.mend()
    offered = run.stdout.splitlines()[-1].partition(": pulumi-pipeline ")[2]
    assert "--pending" in offered
    assert estate.cli(offered).statuses == {"network/dev": "ok", "network/prod": "ok"}


def test_a_producer_survives_its_consumers_failed_destroy(prepared):
    estate = prepared(one_stack)
    estate.add_scope("apps", 'reads("network")\nThing("main")')
    estate.up("apps/dev")
    estate.cloud.fail("delete apps/dev/main")

    run = estate.inv("destroy --stack dev --yes")

    assert (run.code, run.statuses) == (1, {"apps/dev": "failed", "network/dev": "skipped"})
    assert "network/dev/main" in estate.cloud.objects

    estate.cloud.mend()
    assert estate.inv("destroy --stack dev --yes").code == 0
    assert estate.cloud.objects == set()


def test_destroying_an_absent_or_empty_stack_succeeds(estate):
    estate.add_scope("network", stacks=["absent", "empty"])
    estate.create_stack("network/empty")

    assert estate.inv("destroy --all").code == 2
    run = estate.inv("destroy --all --yes")

    assert (run.code, set(run.statuses.values())) == (0, {"ok"})
    assert not (estate.backend / ".pulumi/stacks/network/absent.json").exists()


def test_eight_noisy_stacks_of_one_project_at_once(estate):
    names = [f"s{number}" for number in range(8)]
    estate.add_scope(
        "network", 'print(pulumi.get_stack() * 50_000 + "[/bold]")', stacks=[*names, "mine"], vault=True
    )
    estate.pulumi("network/mine", "stack", "init", f"--secrets-provider={SECRETS_PROVIDER}")
    selection = estate.snapshot(estate.base / "home/.pulumi/workspaces")

    run = estate.inv("network.deploy --stack s? --parallel 8")

    assert (run.code, run.statuses) == (0, {f"network/{name}": "ok" for name in names})
    assert {f"[network/{name}] {name * 50_000}[/bold]" for name in names} <= set(run.stdout.splitlines())
    assert selection
    assert estate.snapshot(estate.base / "home/.pulumi/workspaces") == selection


def test_a_lock_is_named_and_left_alone(prepared):
    estate = prepared(one_stack)
    lock = estate.backend / ".pulumi/locks/organization/network/dev/left.json"
    lock.parent.mkdir(parents=True, exist_ok=True)
    holder = {"pid": 4242, "username": "runner", "hostname": "ci-7", "timestamp": "2026-01-01T00:00:00Z"}
    lock.write_text(json.dumps(holder))

    assert estate.inv("network.dev.diff").code == 0
    estate.configure(settings={"*/*": {"env": {"PULUMI_BACKEND_URL": estate.env.pop("PULUMI_BACKEND_URL")}}})
    run = estate.inv("network.dev.deploy")

    assert run.code == 1
    assert "runner@ci-7 (pid 4242)" in run.stdout
    assert "pulumi cancel" in run.stdout
    assert lock.exists()

    mend = run.steps["network/dev"]["error"].rpartition("release the lock: ")[2]
    subprocess.run(f"{mend} --yes", shell=True, cwd=estate.root, env=estate.env, check=True)
    assert not lock.exists()


def test_a_change_that_previews_as_nothing_is_still_applied(prepared):
    estate = prepared(one_stack)
    estate.set_program("network", 'Thing("main", pulumi.ResourceOptions(retain_on_delete=True), size=1)')

    assert estate.inv("network.dev.deploy").code == 0
    assert '"retainOnDelete": true' in estate.pulumi("network/dev", "stack", "export").stdout


def test_settled_refuses_a_create_that_did_not_take_and_warns_of_a_perpetual_diff(estate):
    estate.add_scope(
        "network",
        'Thing("ghost", vanishes=True)\nThing("rule", label="A", kept_as={"label": "a"})',
        vault=True,
    )

    run = estate.inv("network.dev.deploy")

    assert (run.code, run.refused_by, run.statuses) == (3, {"settled"}, {"network/dev": "refused"})
    assert "wants to create ghost" in run.reasons("settled")
    assert "rule still wants to update label" in run.reasons("settled")


@pytest.mark.story
def test_refresh_records_what_the_cloud_holds(prepared):
    estate = prepared(one_stack)
    estate.cloud.edit("network/dev/main", size=9)

    run = estate.inv("network.dev.refresh --json")

    assert (run.code, run.operations("network/dev")) == (0, {"main": "update"})
    assert '"size": 9' in estate.pulumi("network/dev", "stack", "export").stdout
    assert estate.cloud.mutations == []


def test_a_targeted_apply_does_not_count_as_the_program_applied(prepared):
    estate = prepared(one_stack)
    estate.set_program("network", 'Thing("main", size=2)\nThing("other")')
    urn = "urn:pulumi:dev::network::pulumi-python:dynamic/cloud:Thing::main"

    run = estate.inv(f"network.dev.deploy --target {shlex.quote(urn)}")

    assert run.code == 0
    assert estate.cloud.mutations == ["update network/dev/main"]
    assert list(estate.inv("list --pending --json").steps) == ["network/dev"]


def test_a_projects_own_backend_and_its_settings_are_used(estate):
    elsewhere = estate.base / "elsewhere"
    elsewhere.mkdir()
    program = 'import os\nexport("profile", os.environ["PROFILE"])'
    estate.add_scope("network", program, vault=True, backend={"url": f"file://{elsewhere}"})
    estate.configure(settings={"*/*": {"env": {"PROFILE": "any"}}, "*/dev": {"env": {"PROFILE": "dev"}}})

    run = estate.inv("deploy --all", env={"PULUMI_BACKEND_URL": None})

    assert run.steps["network/dev"]["outputs"]["values"] == {"profile": "dev"}
    assert (elsewhere / ".pulumi/stacks/network/dev.json").exists()


def test_a_diff_goes_on_past_a_failing_step_and_leaves_no_bytecode(estate):
    estate.add_scope("broken", 'import helper\nraise ValueError("a slip in the program")', vault=True)
    estate.write("deploy/broken/helper.py", "")
    estate.add_scope("sound", 'Group("main")', vault=True)
    before = estate.snapshot()

    run = estate.inv("diff --all --parallel 1", env={"PYTHONDONTWRITEBYTECODE": None})

    assert (run.code, run.statuses) == (1, {"broken/dev": "failed", "sound/dev": "ok"})
    assert "ValueError: a slip in the program" in run.steps["broken/dev"]["error"]
    assert estate.snapshot() == before
