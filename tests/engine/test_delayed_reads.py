"""An up-to-date consumer starts at once, and its read waits for the producer's plan."""

import signal

import pytest

from tests.support.cloud import wait_until
from tests.support.sandbox import TASKS

NOTE_RUN = """
import os
with open(os.environ["CLOUD"] + "/runs", "a") as runs:
    print(pulumi.get_project(), file=runs)
"""


def network(value):
    return f'{NOTE_RUN}previewing()\nexport("value", "{value}")'


def passing_on(producer):
    return f'value = reads("{producer}").require_output("value")\n{NOTE_RUN}export("value", value)'


def chain(estate):
    estate.add_scope("network", network("old"))
    estate.add_scope("data", passing_on("network"))
    estate.add_scope("apps", passing_on("data"))
    estate.up("network/dev", "data/dev", "apps/dev")
    (estate.cloud.folder / "runs").write_text("")


def runs(estate):
    return sorted((estate.cloud.folder / "runs").read_text().split())


def test_a_change_carried_through_three_levels_previews_each_stack_once(prepared):
    estate = prepared(chain)
    estate.set_program("network", network("new"))

    held = estate.cli("diff --all --parallel 3")

    assert runs(estate) == ["apps", "data", "network"]
    assert held.steps["apps/dev"]["outputs"]["values"] == {"value": "new"}
    assert "because data/dev changes `value`" in held.stdout

    # The consumers are first by name, and would have both workers.
    crowded = estate.cli("diff --all --parallel 2")
    assert runs(estate) == sorted(2 * ["apps", "data", "network"])
    for field in ("status", "outputs", "because", "needs"):
        assert [step[field] for step in crowded.steps.values()] == [
            step[field] for step in held.steps.values()
        ]


@pytest.mark.parametrize(("cores", "started"), [(3, ["apps", "data", "network"]), (2, ["network"])])
def test_an_interrupt_ends_the_wait_for_a_plan_or_for_a_core(prepared, cores, started):
    estate = prepared(chain)
    estate.write("tasks.py", f"{TASKS}\nimport os\nos.cpu_count = lambda: {cores}\n")
    estate.set_program("network", network("new"))
    estate.cloud.stall("read in a preview")
    run = estate.start("inv", "diff --all --parallel 3")
    wait_until(lambda: runs(estate) == started, "the programs to start")

    run.process.send_signal(signal.SIGINT)
    estate.cloud.mend()

    assert run.finish().code == 130
    assert (run.statuses["apps/dev"], runs(estate)) == ("cancelled", started)
    assert estate.processes == []


def test_stacks_that_read_each_other_are_a_cycle_and_wait_for_no_one(prepared):
    estate = prepared(chain)
    estate.set_program("data", f'reads("apps")\n{passing_on("network")}')
    estate.pulumi("data/dev", "up", "--yes", "--skip-preview")
    estate.set_program("network", network("new"))

    run = estate.cli("diff --all --parallel 3")

    assert run.code == 2
    assert "cycle" in run.text
