"""A consumer's previews are timed by its producers, so that none is late or made for nothing."""

import signal

import pytest

from tests.support.cloud import wait_until
from tests.support.sandbox import TASKS

NOTE_RUN = """
import os
with open(os.environ["CLOUD"] + "/runs", "a") as runs:
    print(pulumi.get_project(), file=runs)
"""
STUCK_ON_THE_OLD_VALUE = """
import asyncio
def stick(value):
    if value == "old":
        open(os.environ["CLOUD"] + "/stuck", "w").close()
    return asyncio.sleep(600 * (value == "old"), "done")
value.apply(stick).apply(len)
"""
NOTE_NEW_VALUE = """
def note(value):
    if any(value in file.read_text() for file in Path(os.environ["CLOUD"], "objects").glob("next*")):
        with open(os.environ["CLOUD"] + "/seen", "a") as seen:
            print("preview" if pulumi.runtime.is_dry_run() else "up", file=seen)
from pathlib import Path
value.apply(note)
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


def test_an_edited_consumer_that_starts_after_its_producers_plan_is_previewed_once(prepared):
    estate = prepared(chain)
    estate.write_program("data", f'{passing_on("network")}\nGroup("own")')
    estate.set_program("network", network("new"))

    run = estate.cli("diff --step network/dev --step data/dev --parallel 1")

    assert runs(estate) == ["data", "network"]
    assert run.operations("data/dev") == {"own": "create"}
    assert run.steps["data/dev"]["because"] == [{"producer": "network/dev", "outputs": ["value"]}]


def test_a_preview_is_cancelled_once_a_producers_plan_makes_it_obsolete(prepared):
    estate = prepared(chain)
    estate.write_program("data", passing_on("network") + STUCK_ON_THE_OLD_VALUE)
    estate.set_program("network", network("new"))
    estate.cloud.stall("read in a preview")
    run = estate.start("pulumi-pipeline", "diff --step network/dev --step data/dev --parallel 2")
    wait_until((estate.cloud.folder / "stuck").exists, "the consumer to read the deployed output")

    estate.cloud.mend()

    assert run.finish().code == 0
    assert run.steps["data/dev"]["outputs"]["values"] == {"value": "new"}
    assert runs(estate) == ["data", "data", "network"]
    assert "Traceback" not in run.text and "cancel" not in run.text
    assert estate.processes == []


def test_a_consumer_is_previewed_again_while_its_producer_is_verified(estate):
    estate.add_scope("network", 'export("value", Item("vpc", zone="a").uid)', vault=True)
    estate.add_scope("apps", passing_on("network") + NOTE_NEW_VALUE, vault=True)
    estate.up("network/dev", "apps/dev")
    estate.write_program("network", 'Item("vpc", zone="a")\nexport("value", Item("next").uid)')
    (seen := estate.cloud.folder / "seen").write_text("")
    # The check passes only once the consumer's program has had the new id.
    check = """sh -c 'until test -s "$CLOUD/seen"; do sleep 0.1; done'"""
    estate.configure(settings={"network/dev": {"verify": check, "timeout": "2m"}})

    estate.deploy()

    assert seen.read_text().split() == ["preview", "up", "preview"]
