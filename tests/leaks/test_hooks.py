"""The published hooks, installed by real pre-commit and run by real git."""

import json
import subprocess
import sys

import pytest

from tests.leaks.samples import OTHER_TOKEN, TOKEN


@pytest.fixture
def hooked(clone, published_hooks, monkeypatch):
    monkeypatch.setenv("PRE_COMMIT_HOME", str(published_hooks.home))
    hooks = [{"id": "leak-canary"}, {"id": "leak-canary-push"}]
    config = {"repos": [{"repo": str(published_hooks.repo), "rev": published_hooks.rev, "hooks": hooks}]}
    clone.commit(".pre-commit-config.yaml", json.dumps(config))
    install = [
        sys.executable,
        "-m",
        "pre_commit",
        "install",
        "-t",
        "pre-commit",
        "-t",
        "pre-push",
        "-t",
        "pre-merge-commit",
    ]
    subprocess.run(install, check=True, capture_output=True)
    return clone


def assert_stopped(attempt, finding):
    assert attempt.returncode != 0
    assert f"{finding}: github-token" in attempt.stdout
    assert TOKEN not in attempt.stdout


def test_a_commit_is_stopped_for_a_new_finding_and_not_for_an_old_one(hooked):
    hooked.commit("a.txt", f"{OTHER_TOKEN}\n")
    hooked.write("a.txt", f"{OTHER_TOKEN}\n{TOKEN}\n")
    # With -a, git stages into a temporary index.
    assert_stopped(hooked.attempt("commit", "-am", "Leak"), "a.txt:2")

    hooked.write("a.txt", f"{OTHER_TOKEN}\nclean\n")
    hooked.git("commit", "-am", "Add a clean line")


def pre_commit_run(*arguments):
    command = [sys.executable, "-m", "pre_commit", "run", *arguments]
    return subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True)


def test_pre_commit_run_reads_the_files_that_it_is_asked_about(hooked, tmp_path):
    (tmp_path / "outside.txt").write_text(OTHER_TOKEN)
    (hooked.root / "link").symlink_to(tmp_path)
    hooked.git("add", "link")
    hooked.commit("--push", f"{OTHER_TOKEN}\n")
    base = hooked.commit("a.txt", f"{TOKEN}\n")
    hooked.commit("clean.txt", "clean")

    everything = pre_commit_run("--all-files")
    assert_stopped(everything, "a.txt:1")
    assert "--push:1: github-token" in everything.stdout
    assert "2 findings in 5 files" in everything.stdout
    assert pre_commit_run("--files", "clean.txt").returncode == 0
    assert pre_commit_run("--from-ref", base, "--to-ref", "HEAD").returncode == 0
    assert_stopped(pre_commit_run("--from-ref", f"{base}~", "--to-ref", "HEAD"), "a.txt:1")

    # With no choice of files, it tries out the next commit.
    hooked.stage("a.txt", f"{TOKEN}\nclean\n")
    assert pre_commit_run().returncode == 0
    assert_stopped(pre_commit_run("--files", "a.txt"), "a.txt:1")


def test_merging_a_branch_with_an_old_finding_is_let_through(hooked):
    hooked.git("switch", "-qc", "side")
    hooked.commit("old.txt", OTHER_TOKEN)
    hooked.git("switch", "-q", "main")

    assert "Passed" in hooked.git("merge", "--no-ff", "--no-edit", "side")


def test_a_first_push_is_stopped_until_its_history_is_clean(hooked):
    origin = hooked.add_remote()
    hooked.git("switch", "-qc", "leaky")
    hooked.commit("a.txt", TOKEN)
    hooked.commit("a.txt", "clean")
    hooked.git("switch", "-q", "main")

    assert_stopped(hooked.attempt("push", "origin", "leaky"), "a.txt:1")
    hooked.git("push", "origin", "main")
    assert origin.git("branch", "--format=%(refname:short)") == "main"


def test_both_hooks_work_from_a_linked_worktree(hooked):
    origin = hooked.add_remote()
    hooked.commit("old.txt", OTHER_TOKEN)
    hooked.git("push", "--no-verify", "origin", "main")
    worktree = hooked.add_worktree("feature")

    worktree.stage("sub/a.txt", TOKEN)
    assert_stopped(worktree.attempt("commit", "-m", "Leak"), "sub/a.txt:1")

    pushed = worktree.commit("sub/a.txt", "clean")
    worktree.git("push", "origin", "feature")

    worktree.git("commit", "--no-verify", "--amend", "-m", f"Use {TOKEN}")
    assert_stopped(worktree.attempt("push", "--force", "origin", "feature"), "(message):1")
    assert origin.git("rev-parse", "feature") == pushed
