"""Signals in each phase of a sandbox's life. No lock is left, and a later destroy finds all that was made."""

import shutil
import signal

import pytest

from tests.sandboxes.test_stories import stacks
from tests.support.cloud import wait_until

# Signals us as Pulumi starts on one command in the real backend, and notes how that command ends.
SHIM = """#!/bin/sh
case "$PULUMI_BACKEND_URL $*" in "file://{backend} {command} "*) ;; *) exec {pulumi} "$@";; esac
kill -{number} $PPID
sleep 0.3
{pulumi} "$@"
status=$?
echo $status > {ended}
exit $status
"""
DEPLOY, DESTROY = "deploy dev --sandbox pr", "destroy --sandbox pr --yes"


def a_base(estate):
    estate.add_scope("network", 'Item("vpc", pulumi.ResourceOptions(protect=True))', vault=True)


def check_stopped(estate, run, number):
    assert run.finish().code == (-number if number == signal.SIGKILL else 130)
    wait_until(lambda: not estate.processes, "every process to end")
    assert estate.locks == []


def stop_at_command(estate, line, command, number):
    """These are short and write to the backend, so each must come to its own end."""
    ended = estate.write("../shim/ended", "")
    details = {"backend": estate.backend, "pulumi": shutil.which("pulumi"), "ended": ended}
    estate.write("../shim/pulumi", SHIM.format(command=command, number=int(number), **details)).chmod(0o755)
    run = estate.start("pulumi-pipeline", line, env={"PATH": f"{ended.parent}:{estate.env['PATH']}"})
    check_stopped(estate, run, number)
    assert ended.read_text() == "0\n"


def stop_at_call(estate, line, call, number):
    estate.cloud.stall(call)
    run = estate.start("pulumi-pipeline", line)
    estate.cloud.wait_for(call)
    run.process.send_signal(number)
    estate.cloud.mend()
    check_stopped(estate, run, number)


def elsewhere(estate, name):
    """Another machine, which knows only what the backend holds."""
    shutil.rmtree(estate.cache, ignore_errors=True)
    return estate.clone(name)


def check_is_destroyed_from_elsewhere(estate):
    assert elsewhere(estate, "job").cli(DESTROY).code == 0
    assert (estate.cloud.objects, stacks(estate)) == (set(), set())


@pytest.mark.parametrize(
    ("command", "number"),
    [("stack init", signal.SIGKILL), ("refresh", signal.SIGKILL), ("stack init", signal.SIGINT)],
)
def test_a_signal_as_a_copy_is_created(prepared, command, number):
    estate = prepared(a_base)

    stop_at_command(estate, DEPLOY, command, number)

    assert (estate.cloud.objects, stacks(estate)) == (set(), {"network/dev-sbx-pr"})
    check_is_destroyed_from_elsewhere(estate)


@pytest.mark.parametrize(
    ("at_calls", "at_commands"),
    [(signal.SIGTERM, signal.SIGINT), (signal.SIGKILL, signal.SIGKILL)],
    ids=["asked", "killed"],
)
def test_a_signal_as_a_copy_is_filled_unprotected_emptied_and_removed(prepared, at_calls, at_commands):
    """Each destroy finds what the one before it left, and gets one phase further."""
    estate = prepared(a_base)

    stop_at_call(estate, DEPLOY, "create network/dev-sbx-pr/vpc", at_calls)
    assert estate.cloud.objects == {"network/dev-sbx-pr/vpc"}
    stop_at_command(estate, DESTROY, "state unprotect", at_commands)
    stop_at_call(elsewhere(estate, "second"), DESTROY, "delete network/dev-sbx-pr/vpc", at_calls)
    stop_at_command(elsewhere(estate, "third"), DESTROY, "stack rm", at_commands)

    check_is_destroyed_from_elsewhere(estate)
