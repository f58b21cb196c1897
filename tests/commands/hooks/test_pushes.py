"""Which steps a push selects. They are Python steps, so that no test waits for Pulumi."""

import pytest

from tests.support.sandbox import Sandbox

TASKS = """
from pulumi_pipeline import command_step, namespace

steps = [(scope, "dev") for scope in "abc"] + [("a", "prod")]
ns = namespace(steps=[command_step(*step, ["true"], actions=["diff", "deploy"]) for step in steps])
"""
A = {"a/dev", "a/prod"}


def three_scopes(estate):
    for scope in "abc":
        estate.write(f"{scope}/settings.txt", "first")
    estate.write("deploy/.keep", "")
    estate.write("tasks.py", TASKS)
    estate.configure(watch={f"{scope}/*": [f"{scope}/**"] for scope in "abc"})


@pytest.fixture
def hooked(prepared, install_hook):
    estate = prepared(three_scopes)
    install_hook(estate)
    return estate


def change(estate, scope, text="second"):
    estate.write(f"{scope}/settings.txt", text)
    return estate.commit(f"Change {scope}")


def test_a_push_previews_what_its_own_commits_change(hooked, push):
    hooked.git("switch", "-qc", "feature")
    change(hooked, "a")
    tip = change(hooked, "b")
    first = push(hooked)
    assert (first.went, set(first.statuses), first.report["commit"]) == (True, A | {"b/dev"}, tip)

    hooked.git("rm", "-q", "c/settings.txt")
    hooked.commit()
    assert push(hooked).statuses == {"c/dev": "ok"}

    hooked.git("mv", "b/settings.txt", "a/moved.txt")
    hooked.commit()
    assert set(push(hooked).statuses) == A | {"b/dev"}


def test_a_first_push_previews_everything(hooked, push):
    hooked.git("init", "-q", "--bare", "../empty.git")
    hooked.git("remote", "add", "empty", "../empty.git")

    assert set(push(hooked, "empty", "main").statuses) == A | {"b/dev", "c/dev"}


def test_a_force_push_or_a_merge_leaves_out_what_the_default_branch_brought(hooked, push):
    teammate = hooked.clone("second")
    hooked.git("switch", "-qc", "feature")
    change(hooked, "b")
    hooked.git("push", "-q", "--no-verify", "origin", "feature")
    change(teammate, "a")
    teammate.git("push", "-q")
    hooked.git("pull", "-q", "--rebase", "origin", "main")

    assert push(hooked, "--force", "origin", "feature").statuses == {"b/dev": "ok"}

    change(teammate, "a", "third")
    teammate.git("push", "-q")
    change(hooked, "c")
    hooked.git("pull", "-q", "--no-rebase", "--no-edit", "origin", "main")
    assert push(hooked).statuses == {"c/dev": "ok"}


def test_args_and_the_variable_narrow_the_preview(prepared, install_hook, push):
    estate = prepared(three_scopes)
    install_hook(estate, "--step", "a/*")
    change(estate, "a")
    change(estate, "b")

    mistyped = push(estate, env={"PULUMI_PIPELINE_STACKS": "dve"})
    assert not mistyped.went and "Did you mean dev?" in mistyped.text

    narrowed = push(estate, env={"PULUMI_PIPELINE_STACKS": "qa, d*"})
    assert (narrowed.went, narrowed.statuses) == (True, {"a/dev": "ok"})
    assert "left out by PULUMI_PIPELINE_STACKS: a/prod" in narrowed.text


def test_a_commit_that_the_tree_is_not_is_never_reported_as_previewed(hooked, push):
    hooked.git("switch", "-qc", "feature")
    tip = change(hooked, "b")
    hooked.git("switch", "-q", "main")

    elsewhere = push(hooked, "origin", "feature")
    assert (elsewhere.went, elsewhere.statuses, elsewhere.report["commit"]) == (True, {}, None)
    assert f"Commit {tip[:7]} was NOT previewed" in elsewhere.text

    tip = change(hooked, "c")
    hooked.write("c/forgotten.txt", "never added")
    untracked = push(hooked)
    assert (untracked.statuses, untracked.report["commit"]) == ({"c/dev": "ok"}, None)
    assert f"Commit {tip[:7]} was NOT previewed" in untracked.text and "c/forgotten.txt" in untracked.text


def test_by_hand_it_takes_the_commits_that_no_remote_has(prepared):
    estate = prepared(three_scopes)
    change(estate, "b")
    estate.git("push", "-q")
    change(estate, "c")

    assert estate.cli("preview-changed --json").statuses == {"c/dev": "ok"}
    assert set(estate.cli("preview-changed --since HEAD~2 --json").statuses) == {"b/dev", "c/dev"}


def test_a_linked_worktree_pushes_its_own_files(hooked, push):
    worktree = Sandbox(hooked.base, "linked")
    worktree.env = hooked.env
    hooked.git("worktree", "add", "-q", "-b", "feature", str(worktree.root))
    tip = change(worktree, "b")

    pushed = push(worktree)

    assert (pushed.statuses, pushed.report["commit"]) == ({"b/dev": "ok"}, tip)
