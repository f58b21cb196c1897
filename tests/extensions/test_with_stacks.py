"""Steps and hooks beside real stacks."""

import json

import pytest

from tests.commands.in_process import PRELUDE

SECRET = "-".join(["planted", "in", "outputs"])
PROGRAM = f"""
hidden = pulumi.Output.secret("{SECRET[:4]}" + "{SECRET[4:]}")
Group("db")
export("top", hidden)
export("nested", {{"port": 5432, "users": ["app", hidden, {{"name": "admin", "key": hidden}}]}})
"""
PUBLIC = {"nested": {"port": 5432, "users": ["app", None, {"name": "admin"}]}}
TASKS = """
import json

def keep(who, outputs):
    note(json.dumps([who, outputs]))

@step("db", "use", stack_outputs("db/dev"), actions=["diff", "deploy", "destroy"])
def use(ctx, outputs):
    keep(ctx.action, outputs)

@step("db", "handle")
def handle(ctx):
    keep("handle", ctx.stack("db/dev").outputs()["top"].secret)

ns = namespace(steps=[use, handle], on_outputs=keep, on_destroy=lambda step: keep("gone", step))
"""


def take_notes(estate):
    file = estate.base / "notes"
    notes = [json.loads(line) for line in file.read_text().splitlines()]
    file.write_text("")
    return notes


@pytest.mark.story
def test_outputs_reach_steps_and_hooks_without_their_secrets(estate):
    estate.add_scope("db", PROGRAM, vault=True)
    estate.set_tasks(PRELUDE + TASKS)
    assert "db/dev, which isn't deployed" in estate.cli("db deploy use -e").text

    runs = [estate.deploy("use")]

    notes = take_notes(estate)
    assert (notes[0], notes[-1]) == (["diff", PUBLIC], ["deploy", PUBLIC])
    assert ["db/dev", PUBLIC] in notes

    runs.append(estate.cli("db deploy use handle -e --parallel 1"))

    assert take_notes(estate) == [["diff", PUBLIC], ["handle", True], ["deploy", PUBLIC]]
    workspaces = (estate.base / "home/.pulumi").glob("workspaces/*.json")
    assert not any("dev" in file.read_text() for file in workspaces)

    runs.append(estate.cli("destroy --all --yes"))

    assert take_notes(estate) == [["destroy", PUBLIC], ["gone", "db/dev"]]
    again = estate.cli("db destroy use --yes")
    assert (again.code, again.statuses) == (0, {"db/use": "skipped"})
    stored = estate.snapshot(estate.cache).values()
    assert not any(SECRET in run.text + json.dumps(run.report) for run in runs)
    assert not any(SECRET.encode() in content for content in stored)


def test_a_hook_that_raises_fails_its_step_and_settled_is_still_checked(estate):
    estate.add_scope("db", 'Thing("main", vanishes=True)', vault=True)
    estate.set_tasks(
        PRELUDE + "after = command_step('db', 'after', 'true', needs='db/dev')\n"
        "ns = namespace(steps=[after], on_outputs=lambda step, outputs: outputs['absent'])"
    )

    run = estate.inv("deploy --all")

    assert (run.code, run.statuses) == (1, {"db/dev": "failed", "db/after": "skipped"})
    assert run.steps["db/dev"]["error"].startswith("The on_outputs hook failed: KeyError (tasks.py:")
    assert run.refused_by == {"settled"}
