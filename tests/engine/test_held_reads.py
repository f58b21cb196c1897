"""An up-to-date consumer starts at once, and its read waits for the producer's plan."""

import signal

from tests.support.cloud import wait_until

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

    # The consumers, first by name, have both workers.
    crowded = estate.cli("diff --all --parallel 2")
    for field in ("status", "outputs", "because", "needs"):
        assert [step[field] for step in crowded.steps.values()] == [
            step[field] for step in held.steps.values()
        ]


def test_an_interrupt_ends_the_wait(prepared):
    estate = prepared(chain)
    estate.set_program("network", network("new"))
    estate.cloud.stall("read in a preview")
    run = estate.start("pulumi-pipeline", "diff --all --parallel 3")
    wait_until(lambda: len(runs(estate)) == 3, "every program to start")

    run.process.send_signal(signal.SIGINT)
    estate.cloud.mend()

    assert run.finish().code == 130
    assert run.statuses["apps/dev"] == "cancelled"
    assert estate.processes == []


def test_stacks_that_read_each_other_are_a_cycle_and_wait_for_no_one(prepared):
    estate = prepared(chain)
    estate.set_program("data", f'reads("apps")\n{passing_on("network")}')
    estate.pulumi("data/dev", "up", "--yes", "--skip-preview")
    estate.set_program("network", network("new"))

    run = estate.cli("diff --all --parallel 3")

    assert run.code == 2
    assert "cycle" in run.text
