"""Signals, hangs and broken surroundings. No state is lost, and the next run works or says why not."""

import os
import re
import signal
import subprocess
import time

import psutil
import pytest

from tests.support.cloud import wait_until
from tests.support.estates import one_stack, two_levels
from tests.support.sandbox import TASKS

SHORT_GRACE = f"from pulumi_pipeline.system import process\nprocess.GRACE_SECONDS = 1\n{TASKS}"
# However slow the machine, an hour passes just when the test says so.
CLOCK_RUNS_OUT_ON_DEMAND = """
import os
real = process.Clock.elapsed.fget
process.Clock.elapsed = property(lambda clock: real(clock) + 3600 * os.path.exists("../later"))
"""
NOTING_SIGNALS = """
import signal, subprocess

def send_signal(child, number, send=subprocess.Popen.send_signal):
    send(child, number)
    if number == signal.SIGINT:
        with open("../signals", "a") as file:
            print(number, file=file)

subprocess.Popen.send_signal = send_signal
"""


def start_deploy(estate, stalled, flags="--all"):
    estate.cloud.forget_calls()
    (estate.base / "signals").write_text("")
    for call in stalled:
        estate.cloud.stall(call)
    # In a session of its own, so that a signal to its group is a terminal's Ctrl-C.
    run = estate.start("inv", f"deploy {flags}", start_new_session=True)
    estate.cloud.wait_for(*stalled)
    return run


def with_a_real_tree(estate):
    """A forked program or provider would be the fork server's child."""
    del estate.env["FORK_SERVERS"]
    return estate


def signals_sent(estate):
    return (estate.base / "signals").read_text().splitlines()


def wait_until_asked(estate, steps=1):
    wait_until(lambda: len(signals_sent(estate)) == steps, "Pulumi to be asked to stop")
    time.sleep(0.5)  # Pulumi shows no sign of having heard.


def wait_until_quiet(estate):
    wait_until(lambda: not estate.processes, "every process to end")


def recorded(estate, step):
    return set(re.findall(r'"key": "([^"]+)"', estate.pulumi(step, "stack", "export").stdout))


@pytest.mark.parametrize(
    "number", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name
)
def test_a_signal_in_each_phase(prepared, number):
    estate = prepared(one_stack)
    estate.write("tasks.py", TASKS + NOTING_SIGNALS)
    estate.set_program("network", 'previewing()\nThing("main", size=1)\nThing("new")')

    for call in ("read in a preview", "create network/dev/new", "read network/dev/main"):
        run = start_deploy(estate, [call])
        os.killpg(run.process.pid, number)
        if number != signal.SIGKILL:
            wait_until_asked(estate)
        estate.cloud.mend()

        assert run.finish().code == (-9 if number == signal.SIGKILL else 130)
        wait_until_quiet(estate)
        assert estate.locks == []
        assert recorded(estate, "network/dev") == estate.cloud.objects

    assert estate.cloud.objects == {"network/dev/main", "network/dev/new"}
    assert estate.inv("diff --all --expect-no-changes").code == 0


def test_ctrl_c_in_a_parallel_deploy(estate):
    estate.write("tasks.py", TASKS + NOTING_SIGNALS)
    for scope in "abc":
        estate.add_scope(scope, 'first = Thing("first")\nThing("second", after=first.uid)', vault=True)
    run = start_deploy(estate, ["create a/dev/first", "create b/dev/first"], "--all --parallel 2")

    os.killpg(run.process.pid, signal.SIGINT)
    wait_until_asked(estate, steps=2)
    estate.cloud.mend()
    run.finish()

    assert (run.code, set(run.statuses.values())) == (130, {"cancelled"})
    assert estate.cloud.objects == {"a/dev/first", "b/dev/first"}
    assert recorded(estate, "a/dev") == {"a/dev/first"}
    assert run.operations("b/dev") == {"first": "create"}
    assert (estate.locks, estate.processes, signals_sent(estate)) == ([], [], ["2", "2"])


def test_a_second_ctrl_c_kills_the_tree_and_says_what_is_left(prepared):
    estate = with_a_real_tree(prepared(one_stack))
    estate.write("tasks.py", TASKS + NOTING_SIGNALS)
    estate.set_program("network", 'Thing("main", size=1)\nThing("new")')
    run = start_deploy(estate, ["create network/dev/new"])

    os.killpg(run.process.pid, signal.SIGINT)
    wait_until_asked(estate)
    os.killpg(run.process.pid, signal.SIGINT)
    run.finish()

    assert (run.code, estate.processes) == (130, [])
    assert "Pending operations: creating new" in run.stdout
    assert "pulumi cancel" in run.stdout
    assert "pulumi cancel" in estate.inv("deploy --all").stdout


def test_a_hung_apply_times_out_and_is_left_to_finish(prepared):
    estate = prepared(one_stack)
    estate.write("tasks.py", SHORT_GRACE + CLOCK_RUNS_OUT_ON_DEMAND)
    estate.set_program("network", 'Thing("main", size=1)\nThing("new")')
    run = start_deploy(estate, ["create network/dev/new"], "--all --step-timeout 1h")

    (estate.base / "later").touch()
    run.finish()

    assert (run.code, run.statuses) == (1, {"network/dev": "failed"})
    error = run.steps["network/dev"]["error"]
    assert "Timed out after 1h" in error
    assert psutil.Process(int(re.search(r"pid (\d+)", error)[1])).name() == "pulumi"
    assert "locked by" in estate.inv("deploy --all").stdout

    estate.cloud.mend()
    wait_until_quiet(estate)
    assert (estate.locks, recorded(estate, "network/dev")) == ([], {"network/dev/main", "network/dev/new"})


def test_a_hung_preview_is_killed(prepared):
    estate = with_a_real_tree(prepared(one_stack))
    estate.write("tasks.py", SHORT_GRACE)
    estate.set_program("network", "import time\ntime.sleep(3600)")

    run = estate.inv("diff --all --step-timeout 2s")

    assert (run.code, estate.processes) == (1, [])
    assert "Timed out after 2s" in run.steps["network/dev"]["error"]


def test_being_killed_during_a_relayed_preview_leaves_no_process(prepared):
    estate = with_a_real_tree(prepared(two_levels))
    estate.write_program("network", 'export("cidr", "10.9")\nexport("spare", "x")')
    estate.set_program(
        "apps", 'reads("network").require_output("cidr").apply(lambda cidr: cidr == "10.9" and previewing())'
    )
    run = start_deploy(estate, ["read in a preview"])

    run.process.kill()
    run.finish()
    estate.cloud.mend()

    wait_until_quiet(estate)
    assert estate.locks == []


def test_a_closed_stdout_does_not_stop_a_deploy(prepared):
    estate = prepared(one_stack)
    estate.set_program("network", 'print("noise")\nThing("main", size=2)')
    reading, writing = os.pipe()
    os.close(reading)

    run = estate.start("inv", "deploy --all", stdout=writing, stderr=subprocess.STDOUT).finish()
    os.close(writing)

    assert (run.code, estate.cloud["network/dev/main"]["size"]) == (0, 2)


def test_an_unwritable_or_corrupt_cache_costs_only_time(prepared):
    estate = prepared(one_stack)
    (estate.base / "a-file").touch()
    unwritable = {"XDG_CACHE_HOME": str(estate.base / "a-file"), "TMPDIR": str(estate.base)}
    assert estate.inv("diff --all --expect-no-changes", env=unwritable).code == 0

    assert estate.inv("diff --all").code == 0
    entries = list(estate.cache.glob("pulumi-pipeline/facts*/*"))
    for entry in entries:
        entry.write_bytes(b'\xff{"torn')

    assert entries
    assert estate.inv("diff --all --expect-no-changes").code == 0


def test_of_two_runs_on_one_stack_the_second_names_the_first(prepared):
    estate = prepared(one_stack)
    estate.set_program("network", 'Thing("main", size=2)')
    first = start_deploy(estate, ["update network/dev/main"])

    second = estate.clone("second").inv("deploy --all")
    estate.cloud.mend()

    assert (second.code, first.finish().code) == (1, 0)
    assert "locked by" in second.stdout
    assert estate.cloud.mutations == ["update network/dev/main"]
