"""An `up` deletes and replaces only what its gated plan showed, and everyday programs still deploy."""

import pytest

from pulumi_pipeline.pulumi_cli.cli import find_pulumi, version_of
from tests.support.service import both_backends

DB = 'db = Item("db", zone="a")\nItem("logs")\nexport("db", db.uid)'


def deployed(estate):
    estate.add_scope("data", DB, vault=not estate.service)
    estate.up("data/dev")


def counting(program):
    """Each run of the program adds a line to the cloud's record."""
    return (
        "import os\n"
        "with open(os.environ['CLOUD'] + '/runs', 'a') as runs:\n"
        "    runs.write('preview\\n' if pulumi.runtime.is_dry_run() else 'up\\n')\n" + program
    )


def runs(estate):
    return (estate.cloud.folder / "runs").read_text().split()


@pytest.mark.parametrize(
    ("program", "about_to"),
    [
        ('Item("db", zone="a")\nif pulumi.runtime.is_dry_run(): Item("logs")', "delete logs"),
        ('Item("db", zone="a" if pulumi.runtime.is_dry_run() else "b")\nItem("logs")', "replace db"),
    ],
    ids=["delete", "replace"],
)
@both_backends
def test_what_only_an_up_would_do_is_not_done(prepared, program, about_to):
    estate = prepared(deployed)
    estate.configure(protected_stacks=["*/dev"])
    estate.set_program("data", program)

    run = estate.cli("deploy --all")

    assert (run.code, run.refused_by) == (3, {"bound"})
    assert f"about to {about_to}" in run.reasons("bound")
    assert (estate.cloud.mutations, estate.locks) == ([], [])
    assert "import" not in run.text


def test_a_name_with_a_colon_is_told_from_pulumis_words(estate):
    estate.add_scope("data", 'Item("db: main", zone="a")')
    estate.up("data/dev")
    estate.set_program("data", 'Item("db: main", zone="a" if pulumi.runtime.is_dry_run() else "b")')
    estate.configure(protected_stacks=["*/dev"])

    run = estate.cli("deploy --all")

    assert (run.code, "about to replace db: main" in run.reasons("bound")) == (3, True)


def test_waiving_bound_lets_such_a_program_through(prepared):
    estate = prepared(deployed)
    estate.set_program("data", 'Item("db", zone="a")\nif pulumi.runtime.is_dry_run(): Item("logs")')

    run = estate.cli("deploy --all --allow bound --allow settled")

    assert (run.code, run.gates_that("waived")) == (0, {"bound", "settled"})
    assert [each["name"] for each in run.steps["data/dev"]["unplanned"]] == ["logs"]


def test_everyday_programs_deploy_with_no_further_preview(prepared):
    estate = prepared(deployed)
    program = """
import time
Item("logs", at=str(time.time_ns()))
new = Item("new")
new.uid.apply(lambda uid: Item("inside", uses=uid))
db = Item("db", zone=new.uid.apply(lambda uid: "a"))
export("db", db.uid)
"""
    estate.set_program("data", counting(program))

    run = estate.deploy()

    assert run.operations("data/dev") == {"logs": "update", "new": "create", "inside": "create"}
    # The last is the `settled` gate's.
    assert runs(estate) == ["preview", "up", "preview"]


def test_an_apply_that_cannot_be_bound_is_named_before_the_question(estate):
    # The test provider on PATH is then a plugin that letting the relay in would let in too.
    env = {"PULUMI_IGNORE_AMBIENT_PLUGINS": "true"}
    estate.add_scope("empty", 'export("a", 1)', vault=True)

    warned = estate.cli("deploy --step empty/dev --dry", env=env)
    estate.configure(protected_stacks=["*/dev"])
    refused = estate.cli("deploy --step empty/dev --allow new-stack", env=env)

    assert "can't be bound to this plan" in warned.reasons("bound")
    assert (refused.code, refused.refused_by) == (3, {"bound"})


@pytest.mark.story
def test_a_branch_on_an_unknown_output_replaces_nothing_unseen(estate):
    estate.add_scope("network", 'export("vpc", Item("vpc").uid)\nexport("cidr", "10.0")', vault=True)
    estate.up("network/dev")
    first = estate.cloud["network/dev/vpc"]["uid"]
    choice = f'lambda uid: "b" if uid.startswith("uid-") and uid != "{first}" else "a"'
    estate.add_scope(
        "apps", f'Item("web", zone=reads("network").get_output("vpc").apply({choice}))', vault=True
    )
    estate.up("apps/dev")
    estate.set_program("network", 'export("vpc", Item("other").uid)\nItem("vpc")\nexport("cidr", "10.0")')

    run = estate.cli("deploy --all --yes")

    assert run.steps["apps/dev"]["notes"][0].startswith("Not known yet: `vpc` of network/dev")
    assert run.refused_by == {"destructive"}
    assert [call for call in estate.cloud.mutations if "apps" in call] == ["create apps/dev/web"]


def test_a_packaged_component_replaces_nothing_unplanned(estate):
    """From Pulumi 3.199 on the `up` is stopped. Before that, the plan says that it can't be."""
    estate.add_scope("data", 'Package("db", zone="a")', vault=True)
    estate.up("data/dev")
    estate.configure(protected_stacks=["*/dev"])
    estate.set_program("data", 'Package("db", zone="a" if pulumi.runtime.is_dry_run() else "b")')
    is_new_enough = tuple(map(int, version_of(find_pulumi()).split("."))) >= (3, 199)

    run = estate.cli("deploy --all")

    assert run.refused_by == {"bound"}
    assert ("about to replace" if is_new_enough else "a packaged component makes") in run.reasons("bound")
    assert estate.cloud.mutations == ["create data/dev/db-inner"]


@pytest.mark.parametrize("scope", ["stack", "resource"])
def test_a_transform_that_returns_new_options_does_not_loosen_it(prepared, scope):
    estate = prepared(deployed)
    program = f"""
def anew(args):
    return pulumi.ResourceTransformResult(args.props, pulumi.ResourceOptions(ignore_changes=["tags"]))

if {scope == "stack"}: pulumi.runtime.register_resource_transform(anew)
options = pulumi.ResourceOptions(transforms=[anew] if {scope == "resource"} else None)
Item("db", options, zone="a" if pulumi.runtime.is_dry_run() else "b")
Item("logs")
"""
    estate.set_program("data", program)

    assert (estate.cli("deploy --all").refused_by, estate.cloud.mutations) == ({"bound"}, [])


def test_a_stop_does_not_hide_a_failure_in_the_same_up(prepared):
    estate = prepared(deployed)
    program = """
import asyncio, os, time
def once_begun(zone):
    while not pulumi.runtime.is_dry_run() and "create" not in open(os.environ["CLOUD"] + "/calls").read():
        time.sleep(0.1)
    return "a" if pulumi.runtime.is_dry_run() else "b"

Item("new")
Item("db", zone=Item("logs").uid.apply(lambda uid: asyncio.to_thread(once_begun, uid)))
"""
    estate.set_program("data", program)
    estate.cloud.slow("create data/dev/new", 3)
    estate.cloud.fail("create data/dev/new")

    run = estate.cli("deploy --all")

    assert "the cloud refused to create data/dev/new" in run.steps["data/dev"]["error"]
    # Nor is an error that won't pass tried again.
    assert (run.code, run.steps["data/dev"]["attempts"]) == (1, 1)
    assert estate.cloud.mutations == ["create data/dev/new"]
