import re

import pytest

PYTHON_STEP = """
from pulumi_pipeline import command_step, namespace

ns = namespace(steps=[command_step("app", "migrate", ["true"])])
"""


def standing(run, step):
    return tuple(run.steps[step][field] for field in ("result", "files_changed", "behind"))


def said_of(run, step):
    """Its line, and those under it."""
    return re.search(rf"^{step} +(.*(?:\n  .*)*)", run.stdout, re.MULTILINE)[1]


@pytest.mark.story
def test_status_shows_what_was_applied_and_what_has_moved_since(deployed):
    applied_from = deployed.git("rev-parse", "HEAD")
    deployed.write("tasks.py", PYTHON_STEP)
    before = deployed.snapshot()

    run = deployed.cli("status --json")

    assert run.code == 0
    assert list(run.report)[:2] == ["schema", "steps"]
    assert standing(run, "network/dev") == standing(run, "app/dev") == ("deployed", False, [])
    assert standing(run, "network/prod") == ("never applied", None, None)
    assert standing(run, "app/migrate") == ("not recorded", None, None)
    assert (run.steps["app/dev"]["commit"], run.steps["app/dev"]["author"]) == (applied_from, "first")
    assert [run.steps[step]["deployer"] for step in ("network/dev", "app/dev")] == ["first", None]
    assert re.match(
        r"deployed \w+ ago by first, from main at \w{7}$", said_of(deployed.cli("status"), "network/dev")
    )
    # Its tree had only gained a salt.
    assert run.steps["network/dev"]["dirty"] is False
    assert deployed.snapshot() == before

    deployed.set_program("network", 'export("vpc", "two")')
    assert standing(deployed.cli("status --step network/dev --json"), "network/dev")[1] is True

    deployed.up("network/dev")
    assert deployed.clone("second").cli("hold --step app/dev --why '[bold]nursing it'").code == 0
    run = deployed.inv("status --stack dev")

    assert f"from main at {applied_from[:7]} (first's commit)" in said_of(run, "app/dev")
    assert "its files" not in said_of(run, "app/dev")
    assert "behind network/dev" in run.stdout
    assert "held by second" in run.stdout and "[bold]nursing it" in run.stdout
    assert "network/prod" not in run.stdout


def test_status_tells_a_failed_update_from_a_destroy(deployed):
    deployed.pulumi("app/dev", "destroy", "--yes", "--skip-preview")
    deployed.write_program("network", "raise SystemExit(1)")
    deployed.pulumi("network/dev", "up", "--yes", "--skip-preview", check=False)

    run = deployed.cli("status dev")

    assert run.code == 0
    assert said_of(run, "app/dev").startswith("destroyed")
    # Bare Pulumi applied uncommitted files, so nothing says which.
    assert said_of(run, "network/dev").startswith("failed")
    for words in (deployed.git("rev-parse", "HEAD")[:7], "uncommitted changes", "isn't known"):
        assert words in said_of(run, "network/dev")


def test_what_status_cannot_read_is_unknown_and_hides_nothing_else(deployed, state_file):
    state_file("network").write_text("{ torn")
    deployed.git("remote", "set-url", "origin", "../gone.git")

    run = deployed.cli("status dev --json")

    assert (run.code, run.report["ok"]) == (1, False)
    assert standing(run, "network/dev") == ("unknown", None, None)
    assert standing(run, "app/dev") == ("deployed", False, None)
    assert run.report["holds_error"]
    text = deployed.cli("status --step app/dev").stdout
    assert "behind a producer can't be told" in text and "Couldn't read origin's holds" in text


def test_status_leaves_an_empty_backend_empty_and_needs_a_login(estate):
    estate.add_scope("network")

    assert standing(estate.cli("status --json"), "network/dev")[0] == "never applied"
    assert list(estate.backend.iterdir()) == []
    run = estate.cli("status", env={"PULUMI_BACKEND_URL": None})
    assert run.code == 2 and "pulumi login" in run.stderr
