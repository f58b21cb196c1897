"""The Invoke front. A Python step stands in for a stack where a test must see what ran."""

import json
import shutil
from pathlib import Path

import pytest

import pulumi_pipeline
from pulumi_pipeline.commands.registry import VERBS

MAKE = """
def make(id, **edges):
    scope, _, name = id.rpartition("/")
    actions = ["deploy", "refresh", "destroy"]
    return step(scope, name, actions=actions, **edges)(lambda ctx: note(ctx.step))
"""
OWN_TASK = """
from invoke import Collection, task
from pulumi_pipeline import namespace

@task
def docs(c):
    print("my own task")
"""


def define(repo, *steps):
    repo.define(f"{MAKE}\nns = namespace(steps=[make(each) for each in {steps}])")


def tasks_in(run):
    return {line.split()[0] for line in run.stdout.splitlines() if line.startswith("  ") and line[2] != " "}


def test_each_level_has_its_tasks_and_only_its_flags(repo):
    repo.lay_out("apps/web/dev")
    actions = {"diff", "deploy", "revert", "refresh", "destroy", "install", "outputs", "exec"}
    of_scope = actions | {"list", "graph", "uses", "doctor", "drift"}

    assert tasks_in(repo.inv("--list")) == {
        *of_scope,
        *("status", "history", "hold", "release", "ci", "ci-run", "leak-canary"),
        *(f"apps.web.{verb}" for verb in of_scope),
        *(f"apps.web.dev.{verb}" for verb in actions),
    }
    estate, scope, step = (repo.inv(f"--help {at}deploy").stdout for at in ("", "apps.web.", "apps.web.dev."))
    assert ["--step " in text for text in (estate, scope, step)] == [True, False, False]
    assert ["--stack " in text for text in (estate, scope, step)] == [True, True, False]
    assert "apply apps/web/dev" in step
    for verb in VERBS.values():
        assert verb.help and all(option.help for option in verb.options)


@pytest.mark.parametrize(
    ("line", "ran"),
    [
        ("network.deploy --stack dev db.deploy --stack prod", ["network/dev", "db/prod"]),
        ("network.deploy --stack dev db.deploy --stack dev", ["network/dev", "db/dev"]),
        ("network.dev.deploy db.dev.deploy", ["network/dev", "db/dev"]),
        ("db.deploy --stack prod db.deploy --stack dev", ["db/prod", "db/dev"]),
        ("db.deploy --stack=prod --stack dev --parallel 1", ["db/dev", "db/prod"]),
        ("deploy --step '*/prod'", ["db/prod"]),
    ],
)
def test_each_task_on_a_line_runs_with_its_own_flags(repo, line, ran):
    define(repo, "network/dev", "db/dev", "db/prod")

    assert (repo.inv(line).code, repo.notes) == (0, ran)


def test_a_failed_task_gives_its_exit_code_and_ends_the_line(repo):
    define(repo, "network/dev", "db/dev")
    repo.write("stray", "")

    run = repo.inv("network.dev.deploy db.dev.deploy --allow checkout")

    assert (run.code, repo.notes) == (3, [])


@pytest.mark.parametrize(
    "line",
    [
        "network.deploy",
        "network.deploy --stack",
        "network.deploy --stack ''",
        "network.deploy --stack=",
        "network.deploy --all --stack",
        "network.deploy --stack --all",
        "network.deploy --stack dev --stack",
        "network.deploy --stack dev --all",
        "deploy --pending --step",
        "network.dev.destroy",
    ],
)
def test_a_missing_selection_never_means_all(repo, line):
    define(repo, "network/dev")

    assert (repo.inv(line).code, repo.notes) == (2, [])


@pytest.mark.parametrize(
    "line", ["--dry deploy --all", "-R a.dev.refresh", "a.destroy --all --yes --dry", "a", "a.dev"]
)
def test_dry_and_a_bare_collection_apply_nothing(repo, line):
    define(repo, "a/dev")

    assert (repo.inv(line).code, repo.notes) == (0 if " " in line else 1, [])


def test_dry_previews_a_real_stack_from_a_subfolder_and_creates_nothing(estate):
    estate.add_scope("network", 'Group("vpc")', stacks=["infra.QA"], vault=True)
    before = estate.snapshot()

    run = estate.inv("--dry network.infra-QA.deploy", cwd=estate.root / "deploy")

    assert (run.code, run.operations("network/infra.QA")) == (0, {"vpc": "create"})
    assert {
        file: content for file, content in estate.snapshot().items() if file.name != "meta.yaml"
    } == before


def test_e_after_our_task_is_exclusive_and_before_it_is_invokes_own(repo):
    repo.define(f"{MAKE}\nns = namespace(steps=[make('a/dev'), make('b/dev', needs='a/dev')])")

    repo.inv("b.dev.deploy -e")
    repo.inv("-e b.dev.deploy")

    assert repo.notes == ["b/dev", "a/dev", "b/dev"]


def test_names_that_collide_all_stay_reachable_and_none_runs_another(repo):
    steps = [
        "a.b/dev",
        "a/b",
        "a/b/dev",
        "my_net/dev",
        "my-net/dev",
        "list/dev",
        "x/deploy",
        "x/a_b",
        "x/a.b",
    ]
    steps += ["x/infra.QA", "_x/dev", "-x/dev", "two words/dev", "x/_", "é/dev"]
    define(repo, *steps)
    listed = repo.inv("list --json").steps
    table, offered = repo.inv("list").stdout, tasks_in(repo.inv("--list"))

    for step in steps:
        task = listed[step]["task"]
        assert f"{task}.*" in table
        assert f"{task}.deploy" in offered
        assert repo.inv(f"{task}.deploy").code == 0
    assert repo.notes == steps
    assert [listed[step]["task"] for step in ("my-net/dev", "list/dev", "x/infra.QA", "x/deploy")] == [
        *("my-net.dev", "list-scope.dev", "x.infra-QA", "x.deploy-stack")
    ]
    assert (repo.inv("x.a-b.deploy").code, repo.notes) == (2, steps)


@pytest.mark.parametrize(
    ("line", "hint"),
    [
        ("apps.wbe.deploy --stack dev", "Did you mean apps.web.deploy?"),
        ("apps.web.dve.deploy", "Did you mean apps.web.dev.deploy?"),
        ("apps.web.up --stack dev --yes", "Did you mean apps.web.deploy?"),
        ("apps.web.dev.preview", "Did you mean apps.web.dev.diff?"),
        ("apps.web.ls", "Did you mean apps.web.list?"),
        ("apps.deploy --all", "inv deploy --step"),
        ("apps.web.status", "inv --help status"),
    ],
)
def test_a_slip_in_a_task_name_gets_a_suggestion(repo, line, hint):
    define(repo, "apps/web/dev")

    run = repo.inv(line)

    assert (run.code, repo.notes) == (2, [])
    assert hint in run.stderr


def test_a_name_wider_than_the_terminal_is_listed_and_squeezes_no_help(repo):
    repo.lay_out(f"{'wide' * 25}/dev", "a/dev")

    run = repo.inv("--list")

    assert f"{'wide' * 25}.dev.deploy" in tasks_in(run)
    assert "Plan, gate and apply steps." in run.stdout
    assert all(len(line) <= 80 or "wide" in line for line in run.stdout.splitlines())
    assert "wide" in repo.inv("--list --list-format nested").stdout
    assert len(json.loads(repo.inv("--list --list-format json").stdout)["collections"]) == 2
    assert tasks_in(repo.inv("--list a")) >= {".deploy", ".dev.deploy"}


def test_the_shell_completes_tasks_and_flags(repo):
    repo.lay_out("a/dev")

    assert "a.dev.deploy" in repo.inv("--complete -- inv").stdout.split()
    assert "--exclusive" in repo.inv("--complete -- inv a.dev.deploy -").stdout.split()


@pytest.mark.parametrize("file", [".pulumi-pipeline.yaml", "deploy/network/Pulumi.yaml"])
def test_a_broken_file_leaves_the_list_and_the_users_tasks_working(repo, file):
    repo.lay_out("network/dev")
    repo.write("tasks.py", OWN_TASK + "ns = namespace()\nns.add_task(docs)")
    repo.write(file, "a: [")

    listed = repo.inv("--list")

    assert (listed.code, {"docs", "deploy"} <= tasks_in(listed)) == (0, True)
    assert file in listed.stderr
    assert repo.inv("docs").text == "my own task\n"
    for line in ("list", "network.diff --stack dev", "network.dev.deploy"):
        run = repo.inv(line)
        assert (run.code, f"{file}:2: not valid YAML" in run.stderr) == (2, True)


def test_a_scope_never_takes_the_name_of_the_users_task_or_module(repo):
    repo.lay_out("docs/dev", "site/dev")
    repo.write("own/site.py", OWN_TASK.replace("import namespace", "import step"))
    repo.write("tasks.py", OWN_TASK + "from own import site\nns = namespace()\nns.add_task(docs)\n")
    with (repo.root / "tasks.py").open("a") as file:
        file.write("ns.add_collection(site)")

    assert tasks_in(repo.inv("--list")) >= {"docs", "site.docs", "docs-scope.deploy", "site-scope.deploy"}
    assert repo.cli("list --json").steps["docs/dev"]["task"] == "docs-scope.dev"


def test_our_tasks_work_under_a_prefix_and_as_another_tasks_prerequisite(repo):
    repo.define(
        f"{MAKE}{OWN_TASK}\nours = namespace(steps=[make('a/dev'), make('b/dev')])\n"
        "ship = task(pre=[ours['b.dev.deploy']], name='ship')(lambda c: note('shipped'))\n"
        "ns = Collection(docs, ship)\nns.add_collection(ours, 'infra')"
    )

    assert repo.inv("infra.a.deploy --stack dev ship").code == 0
    assert repo.notes == ["a/dev", "b/dev", "shipped"]
    assert "infra.a.dev.deploy" in tasks_in(repo.inv("--list"))


def test_a_task_of_ours_keeps_its_flags_under_another_name(repo):
    repo.define(f"{MAKE}\nns = namespace(steps=[make('a/dev')])\nns.add_task(ns['deploy'], 'ship')")

    assert (repo.inv("list --json ship --stack dev").code, repo.notes) == (0, ["a/dev"])


def test_inv_leaves_no_bytecode_to_fail_the_checkout_gate(repo):
    repo.write("late.py", "")
    repo.define("ns = namespace(steps=[step('a', 'dev')(lambda ctx: __import__('late'))])")

    for program, line in (("inv", "a.dev.deploy"), ("pulumi-pipeline", "a deploy dev")):
        assert repo.start(program, line, env={"PYTHONDONTWRITEBYTECODE": None}).finish().code == 0
    assert repo.git("status", "--porcelain") == ""


def test_inv_still_caches_the_bytecode_of_an_uncompiled_install(repo, tmp_path):
    package = Path(pulumi_pipeline.__file__).parent
    copy = shutil.copytree(package, tmp_path / "site" / package.name, ignore=shutil.ignore_patterns("*.pyc"))

    repo.start("inv", "list", env={"PYTHONDONTWRITEBYTECODE": None, "PYTHONPATH": str(copy.parent)}).finish()

    assert {"namespace", "task_tree", "listing"} <= {file.name.split(".")[0] for file in copy.rglob("*.pyc")}
