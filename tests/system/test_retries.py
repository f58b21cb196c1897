"""Signals between two attempts."""

import signal

import pytest

from tests.pulumi_cli.relay.test_bound import DB, deployed
from tests.support.cloud import wait_until
from tests.support.sandbox import TASKS

LONG_WAIT = """
from pulumi_pipeline.pulumi_cli.operations import retries

def an_hour(attempt):
    open("../waiting", "w").close()
    return 3600

retries.seconds_before = an_hour
"""


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name)
def test_a_signal_ends_the_wait_and_the_stack_stays_pending(prepared, number):
    estate = prepared(deployed)
    estate.write("tasks.py", TASKS + LONG_WAIT)
    estate.set_program("data", DB + '\nItem("new")')
    estate.cloud.throttle("create data/dev/new", times=1)

    run = estate.start("inv", "deploy --all --step-timeout 0")
    wait_until((estate.base / "waiting").exists, "the first attempt to fail")
    run.process.send_signal(number)

    assert run.finish().code == (-number if number == signal.SIGKILL else 130)
    assert (estate.locks, estate.cloud.mutations) == ([], ["create data/dev/new"])
    assert estate.deploy("--pending").operations("data/dev") == {"new": "create"}
