import pytest


def named(changes):
    return {change["name"]: change["properties"] for change in changes}


@pytest.mark.story
def test_drift_tells_apart_outside_changes_outside_deletes_and_unapplied_code(deployed):
    deployed.cloud.edit("network/dev/vpc", size=9)
    deployed.cloud.delete("network/dev/subnet")
    program = deployed.root / "deploy/network/__main__.py"
    program.write_text(program.read_text().replace('"gateway", size=1', '"gateway", size=2'))
    before = deployed.snapshot()
    deployed.cloud.stall("read network/dev/vpc")

    run = deployed.start("inv", "network.drift --json")
    deployed.cloud.wait_for("read network/dev/vpc")
    locks_while_reading = deployed.locks
    deployed.cloud.mend()
    run.finish()

    assert run.code == 3
    drift = run.steps["network/dev"]["drift"]
    assert named(drift["changed"]) == {"vpc": ["size"]}
    assert named(drift["deleted"]) == {"subnet": []}
    assert run.operations("network/dev") == {"gateway": "update"}
    assert run.statuses["network/prod"] == "skipped"
    for words in (
        "changed outside Pulumi  vpc",
        "size: 1 => 9",
        "deleted outside Pulumi  subnet",
        "not yet applied",
    ):
        assert words in run.stderr
    assert locks_while_reading == []
    assert deployed.snapshot() == before
    assert deployed.cloud.mutations == []


def test_code_that_is_not_applied_yet_is_no_drift(deployed):
    deployed.write_program("app", 'export("in", reads("network").get_output("vpc"))\nGroup("new")')

    run = deployed.cli("drift dev")

    assert run.code == 0
    assert (run.operations("app/dev"), run.operations("network/dev")) == ({"new": "create"}, {})
    assert "No drift was found" in run.stdout
