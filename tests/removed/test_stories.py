"""`removed:`: a pull request retires a stack, and its merge destroys it."""

import pytest

CI = {"CI": "true"}
APPS_ALONE = 'Thing("web", db="none")'


def three_stacks(estate):
    """apps reads legacy, which reads network."""
    estate.add_scope("network", 'export("vpc", Thing("vpc", zone="a").id)', vault=True)
    legacy = 'export("db", Thing("db", vpc=reads("network").require_output("vpc")).id)'
    estate.add_scope("legacy", legacy, vault=True)
    estate.add_scope("apps", 'Thing("web", db=reads("legacy").require_output("db"))', vault=True)
    estate.deploy()


def retire(estate, *scopes, **config):
    for scope in scopes:
        estate.git("rm", "-rq", f"deploy/{scope}")
    estate.configure(removed=[f"{scope}/*" for scope in scopes], **config)


def in_backend(estate):
    return {file.parent.name for file in estate.backend.glob(".pulumi/stacks/*/*.json")}


@pytest.mark.story
def test_a_reviewed_removal_goes_after_the_stack_that_stops_using_it(prepared):
    estate = prepared(three_stacks)
    estate.git("switch", "-qc", "retire")
    estate.write_program("apps", APPS_ALONE)
    retire(estate, "legacy", protected_stacks=["*/dev"])
    plan = estate.base / "plan.json"

    review = estate.cli(f"diff --changed --report {plan}")
    assert (review.code, review.operations("legacy/dev")) == (0, {"db": "delete"})
    assert ("orphaned" in review.text, estate.cloud.mutations) == (False, [])

    estate.git("push", "-q", "origin", "retire:main")
    job = estate.clone("job")
    assert job.cli("deploy --pending", env=CI).refused_by == {"destructive"}
    merged = job.cli(f"deploy --approved {plan}", env=CI)

    assert merged.statuses == {"legacy/dev": "ok", "apps/dev": "ok"}
    assert estate.cloud.mutations == ["update apps/dev/web", "delete legacy/dev/db"]
    assert in_backend(estate) == {"network", "apps"}
    done = job.cli("deploy --pending", env=CI)
    assert (done.code, done.steps, done.report["notes"]) == (0, {}, [])


def test_the_other_verbs_know_of_it_and_only_a_deploy_takes_it(prepared):
    estate = prepared(three_stacks)
    estate.write_program("apps", APPS_ALONE)
    retire(estate, "legacy")

    assert estate.cli("outputs --step legacy/dev --name db").stdout.startswith("legacy/dev/db")
    assert "legacy/dev" in estate.cli("history").stdout
    assert "legacy/dev" not in estate.cli("refresh --all --dry").steps
    assert estate.cli("doctor").code == 0
    assert "--step=apps/dev --step=legacy/dev" in estate.cli("ci --for gitlab --pending").stdout


@pytest.mark.parametrize("on_service", [True])
def test_on_pulumi_cloud_from_the_commit_that_was_last_applied(estate):
    estate.write("deploy/README.md", "The scopes directory stays.")
    estate.add_scope("legacy", 'Thing("db")')
    estate.deploy()
    estate.write("deploy/legacy/Pulumi.dev.yaml", "config: [never, applied")
    estate.push()
    retire(estate, "legacy")

    assert estate.deploy("--pending").operations("legacy/dev") == {"db": "delete"}
    assert (estate.cloud.objects, estate.cli("deploy --pending").steps) == (set(), {})


def test_consumers_go_first_and_before_their_producers_old_objects(prepared):
    estate = prepared(three_stacks)
    estate.write_program("network", 'export("vpc", Thing("vpc", zone="b").id)')
    retire(estate, "legacy", "apps")

    assert set(estate.cli("list --pending --json").steps) == {"network/dev", "legacy/dev", "apps/dev"}
    assert "pending: it is listed under `removed`" in estate.cli("status").stdout
    estate.deploy("--pending")

    assert estate.cloud.mutations == [
        "create network/dev/vpc",
        "delete apps/dev/web",
        "delete legacy/dev/db",
        "delete network/dev/vpc",
    ]


def test_a_stack_that_is_still_used_stays(prepared):
    estate = prepared(three_stacks)
    retire(estate, "legacy")

    alone, together = estate.cli("deploy --pending"), estate.cli("deploy --all")

    assert (alone.refused_by, together.refused_by) == ({"output-in-use"}, {"output-in-use"})
    assert "apps/dev" in alone.reasons("output-in-use") and estate.cloud.mutations == []


def test_it_waits_for_a_consumer_that_failed(prepared):
    estate = prepared(three_stacks)
    estate.write_program("apps", APPS_ALONE)
    retire(estate, "legacy")
    estate.cloud.fail("update apps/dev/web")

    first = estate.cli("deploy --pending --keep-going")
    assert (first.statuses, len(estate.cloud.objects)) == (
        {"legacy/dev": "deferred", "apps/dev": "failed"},
        3,
    )

    estate.cloud.mend()
    estate.deploy("--pending")
    assert in_backend(estate) == {"network", "apps"}


def test_absence_alone_destroys_nothing_and_the_plan_suggests_the_entry(prepared):
    estate = prepared(three_stacks)
    estate.git("rm", "-q", "deploy/apps/Pulumi.dev.yaml")
    estate.push()

    run = estate.cli("deploy --since HEAD~")
    assert (run.steps, 'removed: ["apps/dev"]' in run.stdout) == ({}, True)

    estate.configure(removed=["apps/dev"])
    estate.deploy("--pending")
    assert (estate.cloud.mutations, in_backend(estate)) == (["delete apps/dev/web"], {"network", "legacy"})


def test_an_entry_whose_files_exist_or_have_only_moved_is_an_error(prepared):
    estate = prepared(three_stacks)
    estate.configure(removed=["legacy/*"])
    kept = estate.cli("deploy --all")
    estate.git("mv", "deploy/legacy", "deploy/database")
    estate.push()
    moved = estate.cli("deploy --all")

    assert (kept.code, "deploy/legacy/Pulumi.dev.yaml still exists" in kept.stderr) == (2, True)
    assert (moved.code, "the same stack as database/dev" in moved.stderr) == (2, True)


def test_a_shallow_clone_says_that_it_cannot_find_the_project(prepared):
    estate = prepared(three_stacks)
    retire(estate, "apps")

    run = estate.clone("job", "--depth=1").cli("deploy --pending", env=CI)

    assert (run.steps, "git fetch --unshallow" in run.stdout) == ({}, True)
