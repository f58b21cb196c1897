"""Untracked files that come during a run: whose they are, and what it costs to tell."""

from tests.support.estates import two_levels

TASKS = """
from pulumi_pipeline import command_step, namespace

ns = namespace(steps=[command_step("build", "dev", "mv ../dist deploy/apps/dist")])
"""
WRITES_OUTPUTS = """
from pulumi_pipeline import namespace, write_outputs

ns = namespace(on_outputs=write_outputs("outputs/{scope}/{stack}.yaml"))
"""
WRITES_AS_IT_APPLIES = """
export("cidr", "10.0")
export("spare", "x")
if not pulumi.runtime.is_dry_run():
    open("../apps/stray.py", "w").close()
"""


def test_a_steps_file_is_deployed_and_one_that_comes_at_another_time_is_refused(prepared):
    estate = prepared(two_levels)
    estate.write("../dist/app.txt", "Built earlier.")
    estate.set_tasks(TASKS)
    estate.configure(needs={"apps/dev": ["build/dev"], "network/dev": ["build/dev"]})

    built = estate.cli("deploy --step build/dev --step apps/dev")

    assert built.statuses == {"build/dev": "ok", "apps/dev": "ok"}
    assert "taken for its work: deploy/apps/dist/app.txt." in built.reasons("checkout")

    (estate.root / "deploy/apps/dist").rename(estate.base / "dist")
    estate.set_program("network", WRITES_AS_IT_APPLIES)
    stray = estate.cli("deploy --all")

    assert (stray.statuses["apps/dev"], stray.refused_by) == ("refused", {"checkout"})
    assert "deploy/apps/stray.py" in stray.reasons("checkout")


def test_more_stacks_ask_git_about_the_whole_work_tree_no_more_often(prepared):
    estate = prepared(two_levels)
    estate.set_tasks(WRITES_OUTPUTS)

    def statuses(line, files):
        trace = estate.base / f"trace-{files}"
        assert estate.cli(line, env={"GIT_TRACE": str(trace)}).code == 0
        assert len([*estate.root.glob("outputs/*/dev.yaml")]) == files
        return sum(" status " in line and line.endswith(" --") for line in trace.read_text().splitlines())

    assert 0 < statuses("network deploy dev", 1) == statuses("deploy --all", 2)
