"""What the first release stored opens whole. Never make these files again with a later one.

The code of commit dfb84f1 made all of `0.1.0/`, on Pulumi 3.125. Only a machine's paths were taken out. It
deployed three stacks, and apps/prod again with `--target`. Then network was edited, the goldens were written,
two holds were set, and the rest of the reports and the views were saved.
"""

import json
import subprocess
import sys
from pathlib import Path

import msgspec
import pytest

from pulumi_pipeline.commands.report_files import read_report
from pulumi_pipeline.repository.holds import Hold, hold_ref
from pulumi_pipeline.workspace.reports import is_report
from tests.ci.support import problems
from tests.release.support import restore

RELEASE = Path(__file__).with_name("0.1.0")


def stored(name):
    return json.loads((RELEASE / name).read_text())


def as_known_then(now, then):
    """`now`, less the keys that have been added since."""
    if isinstance(now, dict) and isinstance(then, dict):
        return {key: as_known_then(now[key], then[key]) for key in now if key in then}
    if isinstance(now, list) and isinstance(then, list) and len(now) == len(then):
        return list(map(as_known_then, now, then))
    return now


@pytest.fixture
def team(estate):
    """A clone of one commit, so that only the stamps in the history can tell what was applied."""
    restore(estate, RELEASE)
    return estate.clone("later", "--depth=1")


@pytest.mark.parametrize("name", ["diff", "deploy", "deploy-targeted", "deploy-refused", "drift"])
def test_a_report_keeps_every_field(name):
    file, then = str(RELEASE / f"reports/{name}.json"), stored(f"reports/{name}.json")

    now = json.loads(msgspec.json.encode(read_report(file)))

    assert as_known_then(now, then) == then
    assert (problems("report", then), is_report(file)) == ([], True)


def test_a_review_allows_what_it_showed(team):
    for step in ("apps/prod", "network/dev"):
        team.git("push", "-q", "origin", f":{hold_ref(step)}")

    run = team.cli(f"deploy --approved {RELEASE}/reports/diff.json")

    assert run.statuses == {"network/dev": "ok", "apps/dev": "ok"}
    assert "approved" in run.gates_that("passed")
    assert (team.cloud["network/dev/disk"]["zone"], team.cloud["apps/dev/web"]["team"]) == ("b", "blue")
    assert team.cloud.objects & {"network/dev/old", "network/dev/new"} == {"network/dev/new"}


def test_the_history_and_the_holds_say_what_they_said(team):
    for line, view in (("status", "status"), ("list --pending", "pending")):
        then = stored(f"views/{view}.json")
        now = team.cli(f"{line} --json").report
        # Only the clock decides whether the hold with an end is shown.
        for step in (*now["steps"], *then["steps"]):
            if step["id"] == "network/dev":
                step.pop("hold", None)
        if view == "pending":
            # A self-managed stack is now pending after a `--target` too, which may hide a killed update.
            targeted = now["steps"].pop()
            assert (targeted["id"], targeted["why"]) == ("apps/prod", ["its last update had --target"])
            now["edges"] = [each for each in now["edges"] if each["consumer"] != "apps/prod"]
        assert as_known_then(now, then) == then


def test_a_hold_keeps_every_field_still_refuses_and_can_be_released(team):
    for step in ("apps/prod", "network/dev"):
        message = team.git("-C", str(team.origin), "log", "--format=%B", hold_ref(step))
        now = json.loads(msgspec.json.encode(msgspec.json.decode(message, type=Hold)))
        assert as_known_then(now, json.loads(message)) == json.loads(message)

    assert "nursing the database" in team.cli("apps exec prod --json -- true").reasons("hold")
    assert team.clone("second").cli("release --step apps/prod").code == 0
    assert team.git("ls-remote", "origin", hold_ref("apps/prod")) == ""


def test_the_goldens_pass_and_still_catch_a_change(team):
    config = team.root / "deploy/apps/Pulumi.prod.yaml"
    config.write_text(config.read_text().replace("small", "large"))

    command = [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider"]
    done = subprocess.run(command, cwd=team.root, env=team.env, capture_output=True, text=True)

    assert "1 failed, 2 passed" in done.stdout
    assert "FAILED tests/test_goldens.py::test_goldens[apps/prod]" in done.stdout
