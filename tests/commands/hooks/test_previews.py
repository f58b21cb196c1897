"""The hook on real stacks, and the environment that it gives to the user's code."""

import subprocess
import sys
import sysconfig
from pathlib import Path

from tests.support.sandbox import Sandbox

WHERE_AM_I = """
import os, subprocess, sys
top = subprocess.check_output(["git", "rev-parse", "--show-toplevel"], text=True).strip()
export("where", [sys.prefix, os.environ.get("VIRTUAL_ENV"), top])
"""


def test_a_push_shows_its_plan_and_is_blocked_only_by_a_failed_preview(estate, install_hook, push):
    estate.add_scope("network", 'Group("old")\nexport("vpc", "one")')
    estate.add_scope("app", 'export("in", reads("network").require_output("vpc"))')
    estate.add_scope("other")
    estate.configure(protected_stacks=["network/*"])
    estate.up("network/dev", "app/dev")
    install_hook(estate, "--stack", "dev")
    estate.write_program("network", 'export("vpc", "two")')
    tip = estate.commit()
    before = estate.snapshot()

    pushed = push(estate, env={"PYTHONDONTWRITEBYTECODE": ""})

    assert (pushed.went, pushed.statuses) == (True, {"network/dev": "ok", "app/dev": "ok"})
    for words in ("DELETE  old", "because network/dev changes `vpc`", "Warning from destructive"):
        assert words in pushed.text
    assert estate.snapshot() == before

    # A push that only deletes a file.
    estate.git("rm", "-q", "deploy/app/__main__.py")
    estate.commit()
    blocked = push(estate)

    assert (blocked.went, blocked.statuses) == (False, {"app/dev": "failed"})
    assert estate.git("rev-parse", "origin/main") == tip
    assert "SKIP=preview-changed git push" in blocked.text and "SKIP" not in pushed.text


def test_a_program_has_the_users_python_and_git_also_in_a_linked_worktree(estate, install_hook, push):
    estate.add_scope("network", vault=True)
    # With no tasks.py, the hook's own Python runs the engine.
    estate.git("rm", "-q", "tasks.py")
    install_hook(estate)
    worktree = Sandbox(estate.base, "linked")
    worktree.env = estate.env
    estate.git("worktree", "add", "-q", "-b", "feature", str(worktree.root))
    worktree.write_program("network", WHERE_AM_I)
    worktree.commit()

    (step,) = push(worktree).report["steps"]

    venv = sys.prefix if sys.prefix != sys.base_prefix else None
    assert step["outputs"]["values"]["where"] == [sys.prefix, venv, str(worktree.root)]
    assert worktree.git("status", "--porcelain", "--ignored") == ""


def test_a_push_that_changes_no_step_never_starts_pulumi(estate, install_hook, push, tmp_path):
    estate.add_scope("network")
    install_hook(estate)
    spy = tmp_path / "pulumi"
    spy.write_text('#!/bin/sh\ntouch "$0.started"\nexit 1\n')
    spy.chmod(0o755)
    env = {"PATH": f"{tmp_path}:{estate.env['PATH']}"}
    estate.write("README.md", "Words")
    estate.commit()

    assert push(estate, env=env).went
    assert not spy.with_suffix(".started").exists()

    estate.write_program("network", "")
    estate.commit()
    assert not push(estate, env=env).went
    assert spy.with_suffix(".started").exists()


def test_tasks_py_may_import_the_users_own_packages(estate, install_hook, push, tmp_path):
    estate.write("deploy/.keep", "")
    install_hook(estate)
    venv = tmp_path / "venv"
    subprocess.run([sys.executable, "-m", "venv", "--without-pip", venv], check=True)
    packages = next(venv.glob("lib/*/site-packages"))
    (packages / "own_package.py").write_text("")
    others = (
        folder for folder in estate.env["PATH"].split(":") if not Path(folder, "pulumi-pipeline").exists()
    )
    env = {"PATH": ":".join([str(venv / "bin"), *others])}

    def push_tasks(imports):
        tasks = f"import sys, {imports}\nprint('run by', sys.prefix)\n"
        estate.write("tasks.py", tasks + "from pulumi_pipeline import namespace\nns = namespace()\n")
        estate.commit()
        return push(estate, env=env)

    borrowed = push_tasks("own_package")
    assert borrowed.went and f"run by {venv}" not in borrowed.text

    # Once that Python has this package too, it takes over.
    (packages / "ours.pth").write_text(f"import site; site.addsitedir({sysconfig.get_path('purelib')!r})")
    handed_over = push_tasks("os, own_package")
    assert handed_over.went and f"run by {venv}" in handed_over.text

    # It is found as .venv too, with nothing activated.
    (estate.root / ".venv").symlink_to(venv)
    env["PATH"] = env["PATH"].partition(":")[2]
    assert f"run by {estate.root / '.venv'}" in push_tasks("re, own_package").text

    broken = push_tasks("nobodys_package")
    assert not broken.went and "won't load" in broken.text
