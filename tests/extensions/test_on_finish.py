import json

import pytest

TASKS = """
import os, signal

def work(context):
    if context.step.stack == "broken":
        raise RuntimeError("no")
    if context.step.stack == "stopped":
        os.kill(os.getpid(), signal.SIGTERM)
        while not context.stopping:
            pass

def tell(report):
    print("told")
    note(report.action, report.ok, report.interrupted, *(step.status for step in report.steps), *report.notes)
    if os.environ.get("DOWN"):
        raise ConnectionError("chat is down")

names = ("fine", "broken", "stopped", "theirs")
ns = namespace(steps=[step("app", name)(work) for name in names], on_finish=tell)
"""


@pytest.fixture
def repo(repo):
    repo.write("deploy/.keep", "")
    repo.configure(owned_stacks=["app/fine", "app/broken", "app/stopped"])
    repo.define(TASKS)
    return repo


@pytest.mark.parametrize(
    ("line", "code", "told"),
    [
        ("deploy fine", 0, "deploy True False ok"),
        ("deploy broken", 1, "deploy False False failed"),
        ("deploy theirs", 3, "deploy False False refused"),
        ("deploy stopped", 130, "deploy False True cancelled"),
        ("deploy fine --allow origin", 2, "deploy False False The origin gate can't be waived."),
    ],
)
def test_it_is_called_once_however_the_run_ends(repo, line, code, told):
    assert repo.cli(line).code == code
    assert [each for each in repo.notes if each.startswith("deploy")] == [told]


def test_its_failure_and_its_prints_leave_the_result_as_it_is(repo):
    run = repo.cli("deploy fine --json", env={"DOWN": "1"})

    assert (run.code, json.loads(run.stdout)["ok"]) == (0, True)
    assert "told" in run.stderr
    assert "The on_finish hook failed: ConnectionError (tasks.py:" in run.stderr
