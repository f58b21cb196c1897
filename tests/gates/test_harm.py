"""On real Pulumi: what goes wrong without each gate, and the gate refusing it."""

import hashlib
import json

import pytest

from tests.support.estates import one_stack, two_levels
from tests.support.sandbox import Sandbox

DEV = "network deploy dev"
PROD = "network deploy prod"
CI = {"CI": "true"}


def production(estate):
    estate.configure(protected_stacks=["*/prod"], replaceable_types=["cloud:index:Gr*"])
    program = 'Thing("db", zone="a")\nThing("queue", zone="a")\nThing("logs")\nGroup("tasks")'
    estate.add_scope("network", program, stacks=["prod"])
    estate.up("network/prod")


def test_a_stale_checkout_or_an_old_ci_job_would_delete_a_teammates_work(prepared):
    estate = prepared(one_stack)
    second = estate.clone("second")
    second.set_program("network", 'Thing("main", size=1)\nThing("theirs")')
    second.deploy()
    estate.pulumi("network/dev", "refresh", "--yes", "--skip-preview")

    assert estate.cli(DEV).refused_by == {"checkout", "rollback"}
    old_job = estate.cli(DEV, env=CI)
    assert (old_job.code, old_job.refused_by) == (3, {"rollback"})
    assert "on main, by second" in old_job.reasons("rollback")
    assert "network/dev/theirs" in estate.cloud.objects

    waived = estate.cli(f"{DEV} --allow checkout --allow rollback")
    assert (waived.code, waived.gates_that("waived")) == (0, {"checkout", "rollback"})
    assert estate.cloud.objects == {"network/dev/main"}


def test_a_hotfix_from_a_linked_worktree_is_not_undone_from_main(prepared):
    estate = prepared(production)
    linked = Sandbox(estate.base, "linked")
    estate.git("worktree", "add", "-qb", "hotfix", str(linked.root))
    linked.write("deploy/network/fix.py", "")
    linked.push()
    linked.deploy("prod --allow checkout")

    assert estate.cli(PROD).refused_by == {"rollback"}


def test_a_report_in_the_tree_and_a_new_watch_do_not_make_a_deploy_a_hotfix(estate):
    estate.write("lib/shared.py", "")
    estate.add_scope("network", 'Group("main")', vault=True)
    estate.write("plan.md", "<!-- pulumi-pipeline report -->")
    estate.deploy()
    estate.configure(watch={"*/*": ["lib/**"]})

    assert "rollback" in estate.cli(f"{DEV} --dry").gates_that("passed")


def test_a_sandbox_may_be_rolled_back_with_a_warning(prepared):
    estate = prepared(two_levels)
    estate.configure(sandbox_stacks=["network/*"])
    second = estate.clone("second")
    second.write("deploy/network/theirs.py", "")
    second.push()
    second.up("network/dev")

    run = estate.cli(DEV)

    assert (run.code, run.gates_that("warned")) == (0, {"checkout", "rollback"})


def test_a_copy_of_the_repository_would_delete_the_real_estate(prepared):
    estate = prepared(one_stack)
    estate.configure(origin="acme/infra", owned_stacks=["apps/*"])
    estate.set_program("network", 'Group("something-else")')

    assert estate.cli(DEV).refused_by == {"origin", "ownership"}
    assert estate.cloud.objects == {"network/dev/main"}
    estate.up("network/dev")
    assert estate.cloud.objects == set()


def test_a_stale_input_would_remove_a_tenant(estate):
    estate.write(".gitignore", "tenants.txt\n")
    estate.write("published.json", json.dumps({"digest": f"sha256:{hashlib.sha256(b'ann bob').hexdigest()}"}))
    estate.configure(inputs=[{"name": "tenants", "path": "tenants.txt", "source": "file:published.json"}])
    estate.add_scope("network", 'for name in open("../../tenants.txt").read().split(): Thing(name)')
    estate.write("tenants.txt", "ann bob")
    estate.up("network/dev")
    estate.write("tenants.txt", "ann")

    assert estate.cli(DEV).refused_by == {"inputs"}
    assert "network/dev/bob" in estate.cloud.objects
    estate.up("network/dev")
    assert estate.cloud.objects == {"network/dev/ann"}


@pytest.mark.story
def test_a_small_edit_would_replace_a_protected_database(prepared):
    estate = prepared(production)
    before = estate.cloud["network/prod/db"]
    estate.set_program("network", 'Thing("db", zone="b")\nThing("queue", zone="b", delete_first=True)')

    diff = estate.cli("network diff prod")
    run = estate.cli(f"{PROD} --yes")
    destroy = estate.cli("network destroy prod --yes")

    assert (diff.code, diff.gates_that("warned")) == (0, {"destructive"})
    assert (run.code, run.refused_by, destroy.refused_by) == (3, {"destructive"}, {"destructive"})
    said = {line.split()[0]: line for line in run.reasons("destructive").split("\n")}
    assert said["db"].endswith("replaced because of zone, and deleted once its replacement exists.")
    assert said["queue"].endswith("replaced because of zone, and deleted before its replacement exists.")
    assert said["logs"].endswith("would be deleted.")
    assert "tasks" not in said
    assert "--approved" not in destroy.reasons("destructive")
    assert (estate.cloud.mutations, estate.cloud["network/prod/db"]) == ([], before)

    assert estate.cli(f"{PROD} --allow destructive").gates_that("waived") == {"destructive"}
    assert {"delete network/prod/db", "delete network/prod/logs"} <= set(estate.cloud.mutations)


def test_the_wrong_login_would_build_a_second_production(prepared):
    estate = prepared(production)
    other = estate.base / "other-backend"
    other.mkdir()
    login = {"PULUMI_BACKEND_URL": f"file://{other}"}

    diff = estate.cli("network diff prod", env=login)
    run = estate.cli(PROD, env=login)

    assert (diff.code, diff.gates_that("warned")) == (0, {"new-stack"})
    assert (run.code, run.refused_by) == (3, {"new-stack"})
    assert str(other) in run.reasons("new-stack")
    assert (estate.cloud.mutations, list(other.rglob("prod.json"))) == ([], [])

    assert estate.cli(f"{PROD} --allow new-stack", env=login).gates_that("waived") == {"new-stack"}
    assert "create network/prod/db" in estate.cloud.mutations


def test_a_personal_stack_is_created_with_warnings_and_leaves_the_checkout_clean(estate):
    estate.write(".gitignore", "Pulumi.dev-*.yaml\n")
    estate.configure(sandbox_stacks=["*/dev-*"], promotion={"dev-*": "absent"})
    estate.add_scope("network", 'Group("main")', stacks=["dev-ann"])

    first = estate.cli("network deploy dev-ann")

    assert (first.code, first.gates_that("warned")) == (0, {"new-stack", "promotion"})
    assert str(estate.backend) in first.reasons("new-stack")
    assert "checkout" in first.gates_that("passed")
    estate.set_program("network", 'Group("other")')
    assert {"checkout", "rollback"} <= estate.inv("--dry network.dev-ann.deploy").gates_that("passed")


def staged(estate):
    estate.configure(promotion={"prod": "staging"})
    estate.add_scope("network", 'Thing("main", zone="a", delete_first=True)', stacks=["prod", "staging"])
    estate.up("network/staging", "network/prod")
    estate.set_program("network", 'Thing("main", zone="b", delete_first=True)')


def test_a_green_preview_would_leave_production_without_its_resource(prepared):
    estate = prepared(staged)
    estate.cloud.fail("create network/staging/main")
    estate.cloud.fail("create network/prod/main")

    both = estate.cli("network deploy --all --parallel 2")
    assert both.statuses == {"network/staging": "failed", "network/prod": "skipped"}
    alone = estate.cli(PROD)
    assert (alone.code, alone.refused_by) == (3, {"promotion"})
    assert estate.cloud.objects == {"network/prod/main"}

    assert estate.cli(f"{PROD} --allow promotion").code == 1
    assert estate.cloud.objects == set()


def test_in_one_run_staging_goes_first_and_vouches_for_production(prepared):
    estate = prepared(staged)
    second = estate.clone("second")
    second.cli("network hold staging --why busy")
    held = estate.cli("network deploy --all")
    assert (held.refused_by, "applying" in held.text) == ({"hold", "promotion"}, False)
    second.cli("release")

    run = estate.cli("network deploy --all --parallel 2")

    assert (run.code, "promotion" in run.gates_that("passed")) == (0, True)
    assert [call.split("/")[1] for call in estate.cloud.mutations] == ["staging", "staging", "prod", "prod"]


def test_a_deploy_would_undo_what_the_holder_is_doing(prepared):
    estate = prepared(one_stack)
    second = estate.clone("second")
    second.cli("network hold dev --why 'scaled up for the night'")
    second.write_program("network", 'Thing("main", size=9)')
    second.pulumi("network/dev", "up", "--yes", "--skip-preview")

    assert estate.cli(DEV).refused_by == {"hold"}
    assert estate.cloud["network/dev/main"]["size"] == 9
    estate.up("network/dev")
    assert estate.cloud["network/dev/main"]["size"] == 1


def test_a_consumer_that_only_a_reference_ties_is_set_aside_with_its_held_producer(prepared):
    estate = prepared(two_levels)
    estate.clone("second").cli("network hold dev --why busy")

    run = estate.cli("deploy dev")

    assert (run.code, run.statuses) == (3, {"network/dev": "refused", "apps/dev": "skipped"})


def test_a_consumer_does_not_fail_for_a_held_producer_that_was_never_deployed(estate):
    estate.add_scope("network", 'export("cidr", "10.0")', vault=True)
    estate.add_scope("apps", 'export("range", reads("network").require_output("cidr"))', vault=True)
    estate.clone("second").cli("network hold dev --why busy")

    run = estate.cli("deploy dev")

    assert (run.code, run.statuses) == (3, {"network/dev": "refused", "apps/dev": "skipped"})


def test_going_back_to_an_old_commit_during_a_run_is_seen_at_the_steps_turn(prepared):
    estate = prepared(one_stack)
    estate.set_tasks(
        "from pulumi_pipeline import command_step, namespace\n"
        "switch = command_step('tools', 'dev', 'git switch -q --detach HEAD~', before='network/dev')\n"
        "ns = namespace(steps=[switch])\n"
    )
    estate.set_program("network", 'Thing("main", size=2)')

    run = estate.cli(DEV)

    assert (run.refused_by, estate.cloud.mutations) == ({"checkout"}, [])
    assert "HEAD is detached" in run.reasons("checkout")
