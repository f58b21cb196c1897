"""`install`, `outputs` and `exec` take no name from a scope, or from what `tasks.py` adds."""

import pytest


def test_a_scope_with_such_a_name_keeps_every_verb(repo):
    repo.lay_out("install/dev", "other/dev")

    run = repo.cli("install hold dev --why busy --dry")

    assert (run.code, "install/dev" in run.text, "other/dev" in run.text) == (0, True, False), run.text


@pytest.mark.parametrize(
    ("adding", "line"),
    [
        ("ns.add_collection(Collection('install', tools))", "install.tools"),
        ("ns.add_collection(Collection(tools), 'outputs')", "outputs.tools"),
        ("ns.add_task(task(name='run', aliases=['exec'])(tools.body))", "exec"),
    ],
)
def test_what_tasks_py_adds_afterwards_keeps_its_name(repo, adding, line):
    repo.lay_out("app/dev")
    repo.define(
        "from invoke import Collection, task\n"
        "tools = task(name='tools')(lambda context: note('ran'))\n"
        f"ns = namespace()\n{adding}\n"
    )

    assert (repo.inv(line).code, repo.notes) == (0, ["ran"])
