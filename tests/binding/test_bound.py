"""An `up` deletes and replaces only what its gated plan showed, and everyday programs still deploy."""

import pytest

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


@both_backends
@pytest.mark.parametrize(
    ("program", "about_to"),
    [
        ('Item("db", zone="a")\nif pulumi.runtime.is_dry_run(): Item("logs")', "delete logs"),
        ('Item("db", zone="a" if pulumi.runtime.is_dry_run() else "b")\nItem("logs")', "replace db"),
    ],
    ids=["delete", "replace"],
)
def test_what_only_an_up_would_do_is_not_done(prepared, program, about_to):
    estate = prepared(deployed)
    estate.configure(protected_stacks=["*/dev"])
    estate.set_program("data", program)

    run = estate.cli("deploy --all")

    assert (run.code, run.refused_by) == (3, {"bound"})
    assert f"about to {about_to}" in run.reasons("bound")
    assert (estate.cloud.mutations, estate.locks) == ([], [])
    assert "import" not in run.text


def test_waiving_bound_lets_such_a_program_through(prepared):
    estate = prepared(deployed)
    estate.set_program("data", 'Item("db", zone="a")\nif pulumi.runtime.is_dry_run(): Item("logs")')

    run = estate.cli("deploy --all --allow bound")

    assert (run.code, run.gates_that("waived")) == (0, {"bound"})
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

    assert "can't be held to this plan" in warned.reasons("bound")
    assert (refused.code, refused.refused_by) == (3, {"bound"})
