"""`revert`, on real Pulumi and real git."""

import re
import shlex

import pytest

from tests.cutover.machine.real_world import RealWorld

NETWORK = 'export("size", {size})'
CI = {"CI": "true"}


def release(estate, size):
    commit = estate.set_program("network", NETWORK.format(size=size))
    return commit, estate.deploy("--pending").report["run"]


def three_releases(estate):
    """network/dev has applied the sizes 1, 2 and 3, each from its own commit. It starts no provider."""
    estate.add_scope("network", NETWORK.format(size=1), vault=True)
    estate.deploy()
    release(estate, 2)
    release(estate, 3)


def size(estate):
    return int(estate.pulumi("network/dev", "stack", "output", "size").stdout)


def holds(estate):
    return estate.git("ls-remote", "origin", "refs/pulumi-pipeline/*")


@pytest.mark.story
def test_a_revert_holds_the_stack_until_the_default_branch_has_other_files(prepared):
    estate = prepared(three_releases)
    estate.write_program("network", "raise Exception('half an edit')")
    before = estate.snapshot(estate.root), estate.git("worktree", "list"), estate.git("rev-parse", "HEAD")

    run = estate.inv("network.dev.revert")

    assert (run.code, run.report["action"], run.steps["network/dev"]["outputs"]["values"]) == (
        0,
        "revert",
        {"size": 2},
    )
    assert (
        estate.snapshot(estate.root),
        estate.git("worktree", "list"),
        estate.git("rev-parse", "HEAD"),
    ) == before
    job = estate.clone("job", "--depth=1")
    assert job.cli("deploy --pending", env=CI).refused_by == {"hold"}

    estate.git("checkout", "--", ".")
    estate.git(*shlex.split(re.search(r"git (revert .*)", run.stdout)[1]))
    estate.write("deploy/network/README", "The cause was the size.")
    estate.push()
    later = estate.clone("later-job", "--depth=1")
    assert later.cli("deploy --pending", env=CI).statuses == {"network/dev": "ok"}
    assert (size(estate), holds(estate)) == (2, "")


def test_each_revert_goes_further_back_whoever_runs_it(prepared):
    estate = prepared(three_releases)
    assert estate.cli("revert dev").code == 0
    # Whoever reverted can't put the bad version back by accident either.
    assert estate.cli("deploy dev").refused_by == {"hold"}

    other = estate.clone("second", "--depth=1")
    assert (other.cli("revert dev").code, size(estate)) == (0, 1)

    last = other.cli("revert dev")
    assert (last.refused_by, last.code) == ({"revert"}, 3)
    assert "has no earlier good apply" in last.reasons("revert")
    runs = other.cli("history --json").report["runs"]
    assert [(each["action"], each["by"]) for each in runs[:2]] == [("revert", "second"), ("revert", "first")]
    assert "is a revert" in other.cli(f"revert --run {runs[0]['id']}").stderr


def test_it_passes_the_gates_on_origin_only_with_files_that_the_stack_has_applied(prepared):
    estate = prepared(three_releases)
    first = estate.git("rev-parse", "HEAD~2")
    estate.write("deploy/network/Pulumi.staging.yaml", "config: {}\n")
    estate.configure(protected_stacks=["*/dev"], promotion={"dev": "staging"})
    estate.git("switch", "-qc", "unreviewed")
    estate.write_program("network", NETWORK.format(size=99))
    estate.commit()

    sneaky = estate.cli("revert dev --to unreviewed --allow checkout")
    assert (sneaky.refused_by, "never successfully applied" in sneaky.reasons("revert")) == ({"revert"}, True)

    estate.git("switch", "-q", "--detach", first)
    assert "revert --to HEAD" in estate.cli("deploy dev").reasons("checkout")
    estate.git("switch", "-q", "unreviewed")
    assert (estate.cli(f"revert dev --to {first}").code, size(estate)) == (0, 1)


TASKS = """
from pulumi_pipeline import gate, namespace, step


@step("database", "migrate", needs=["network/dev"])
def migrate(context):
    raise AssertionError("A revert runs no Python step.")


@gate("freeze")
def freeze(plan):
    yield "Nothing changes this week."


ns = namespace(steps=[migrate], gates=[freeze])
"""


def test_a_run_is_undone_across_stacks_behind_todays_gates(estate):
    estate.add_scope("network", 'export("cidr", "10.0")\nThing("queue")', vault=True)
    estate.add_scope("apps", 'Thing("web", range=reads("network").require_output("cidr"))', vault=True)
    estate.add_scope("other", 'export("a", 1)', vault=True)
    estate.deploy()
    estate.write_program("network", 'export("range", "10.9")\nThing("extra")')
    estate.set_program("apps", 'Thing("web", range=reads("network").require_output("range"))')
    bad = estate.deploy("--pending").report["run"]
    estate.configure(protected_stacks=["network/*"])
    estate.set_tasks(TASKS)

    refused = estate.cli(f"revert --run {bad}")
    assert (refused.refused_by, set(refused.steps)) == (
        {"destructive", "freeze"},
        {"network/dev", "apps/dev"},
    )
    assert holds(estate) == ""

    run = estate.cli(f"revert --run {bad} --allow destructive --allow freeze --why INC-9")
    assert (run.code, run.operations("network/dev")) == (0, {"queue": "create", "extra": "delete"})
    assert run.steps["apps/dev"]["resources"][0]["values"] == {"range": "10.0"}
    opening = run.stdout.partition("What can't come back\n")[2].split("\n")[:2]
    assert "queue" in opening[0] and "aren't undone: database/migrate" in opening[1]
    assert run.stdout.index("What can't come back") < run.stdout.index("network/dev: ")


def test_old_files_get_the_users_ignored_stack_file_and_backend(estate):
    estate.write(".gitignore", "Pulumi.mine.yaml\n")
    del estate.env["PULUMI_BACKEND_URL"]
    program = 'export("said", f"{pulumi.Config().require(\'word\')} %d")'
    estate.add_scope(
        "network", program % 1, stacks=["mine"], vault=True, backend={"url": "file://../../../backend"}
    )
    estate.pulumi("network/mine", "stack", "init", "--no-select")
    estate.pulumi("network/mine", "config", "set", "word", "hello", "--secret")
    estate.deploy()
    estate.set_program("network", program % 2)
    estate.deploy()

    run = estate.cli("revert mine")

    assert (run.code, "is ignored by git" in run.stdout) == (0, True)
    assert estate.pulumi("network/mine", "stack", "output", "said").stdout == "hello 1\n"


def test_files_that_are_in_no_commit_are_refused(prepared):
    estate = prepared(three_releases)
    estate.write_program("network", NETWORK.format(size=4))
    assert estate.cli("deploy dev --allow checkout").code == 0
    estate.set_program("network", NETWORK.format(size=5))
    estate.deploy("dev")

    run = estate.cli("revert dev")

    assert (run.code, size(estate)) == (3, 5)
    assert "are in no commit" in run.reasons("revert") and "uncommitted changes" in run.reasons("revert")


def test_a_move_is_not_undone_by_deleting_what_moved(estate):
    estate.add_scope("network", 'Item("zone")', vault=True)
    estate.add_scope("apps", 'export("a", 1)', vault=True)
    estate.deploy()
    estate.write_program("network", 'export("a", 1)')
    estate.write_program("apps", 'Item("zone")')
    entry = {"from": "network/dev", "to": "apps/dev", "resources": ["folder:index:Item::zone"]}
    estate.configure(moved=[entry])
    estate.deploy()
    estate.configure()

    run = estate.cli("revert dev")

    assert run.refused_by == {"revert"}
    assert "would delete it" in run.reasons("revert") and "create a second one" in run.reasons("revert")


def test_a_consumer_follows_with_its_own_files_and_a_repeat_finishes_the_revert(estate):
    estate.add_scope("network", 'export("cidr", "10.0")', vault=True)
    estate.add_scope(
        "apps", 'Thing("web", size=1, range=reads("network").require_output("cidr"))', vault=True
    )
    estate.deploy()
    estate.set_program("network", 'export("cidr", "10.1")')
    estate.set_program("apps", 'Thing("web", size=2, range=reads("network").require_output("cidr"))')
    estate.deploy()
    estate.set_program("network", 'export("cidr", "10.2")')
    estate.deploy("--step network/dev --downstream")
    estate.cloud.fail("update apps/dev/web")

    first = estate.cli("revert --step network/dev --downstream")
    assert first.statuses == {"network/dev": "ok", "apps/dev": "failed"}
    assert "run the same command again" in first.stdout

    estate.cloud.mend()
    again = estate.cli("revert --step network/dev --downstream")
    assert (again.code, again.steps["apps/dev"]["resources"][0]["values"]) == (0, {"range": "10.1"})
    held = {step["id"] for step in estate.cli("status --json").report["steps"] if step["hold"]}
    assert held == {"network/dev"}


UNDO = """
import sys
from pathlib import Path

from pulumi_pipeline.commands.invoke.tasks_file import load_pipeline
from pulumi_pipeline.engine.run import run
from pulumi_pipeline.model.listener import Listener
from pulumi_pipeline.model.request import Request, Selection
from pulumi_pipeline.revert.run import revert_run

pipeline = load_pipeline(Path.cwd(), None)
request = Request(action="deploy", selection=Selection(pending=True))
report = run(pipeline, request, Listener())
print(report.ok, revert_run(pipeline, request, report, Listener()).ok)
"""


def test_a_job_that_reverts_its_own_run_keeps_the_next_job_off(prepared):
    estate = prepared(three_releases)
    estate.set_program("network", NETWORK.format(size=4))
    script = estate.base / "undo.py"
    script.write_text(UNDO)

    assert estate.start("python", str(script), env=CI).finish().stdout == "True True\n"

    assert (size(estate), estate.cli("deploy --pending", env=CI).refused_by) == (3, {"hold"})


def test_a_cutover_that_stopped_halfway_goes_back_to_the_original_objects(estate):
    network = 'export("db", Item("db", zone="{}").id)'
    estate.add_scope("network", network.format("a"), vault=True)
    estate.add_scope("apps", 'Item("web", db=reads("network").require_output("db"))', vault=True)
    estate.deploy()
    original = estate.cloud.contents, set((estate.cloud.folder / "objects").iterdir())
    estate.set_program("network", network.format("b"))
    estate.cloud.fail("update apps/dev/web")
    bad = estate.cli("deploy --pending")
    estate.cloud.mend()

    run = estate.cli(f"revert --run {bad.report['run']}")

    assert (bad.code, run.code) == (1, 0)
    assert (estate.cloud.contents, set((estate.cloud.folder / "objects").iterdir())) == original
    assert "What can't come back" not in run.stdout
    [network, *_] = estate.cli("history --step network/dev --json").report["runs"][0]["steps"]
    assert network["changes"] == {"restore": 1, "delete": 1}


def test_a_program_that_was_reverted_on_the_first_stack_is_not_promoted(prepared):
    estate = prepared(three_releases)
    estate.write("deploy/network/Pulumi.prod.yaml", "config: {}\n")
    estate.configure(promotion={"prod": "dev"})
    assert estate.cli("deploy prod --dry").gates_that("passed") >= {"promotion"}

    estate.cli("revert dev")

    run = estate.cli("deploy --pending", env=CI)
    assert (run.refused_by, "reverted there" in run.reasons("promotion")) == ({"hold", "promotion"}, True)


@pytest.mark.parametrize("is_reverted_in_git", [False, True])
def test_a_revert_that_was_killed_is_finished_and_not_turned_round(estate, is_reverted_in_git):
    estate.add_scope("network", 'Item("web", size=1)', vault=True)
    estate.deploy()
    estate.set_program("network", 'Item("web", size=2)')
    estate.deploy()
    if is_reverted_in_git:
        estate.set_program("network", 'Item("web", size=1)')
    world = RealWorld(estate)
    world.scopes = ["network"]

    assert world.run("revert", ["dev"], "kill") == "killed"
    world.clear_faults()
    assert ("would put them back" in estate.cli("deploy dev --dry").reasons("hold")) != is_reverted_in_git
    run = estate.cli("revert dev")

    assert (run.code, estate.cloud["network/dev/web"]["size"]) == (0, 1)
    assert bool(holds(estate)) != is_reverted_in_git
    assert len(estate.git("worktree", "list").splitlines()) == 1
