"""`ApplyConstraints.may_delete` has the last word on the deletes that can wait."""

import json

import pytest

from tests.pulumi_cli.relay.test_bound import deployed
from tests.support.sandbox import TASKS

LAST_CHECK = """
import os
from msgspec.structs import replace
from pulumi_pipeline.steps.stack import operations

def answer():
    with open(os.environ["CLOUD"] + "/calls", "a") as calls:
        calls.write("asked\\n")
    return {answer}

def bound_up(stack, flags, place, constraints, begun, real=operations.bound_up):
    outcome = real(stack, flags, place, replace(constraints, may_delete=answer), begun)
    assert (outcome.error, outcome.deletes_delayed) == (None, not {answer})
    return replace(outcome, deletes_delayed=False)

operations.bound_up = bound_up
"""


@pytest.mark.parametrize("answer", [False, True])
def test_the_last_check_comes_between_the_creates_and_the_deletes(prepared, answer):
    estate = prepared(deployed)
    estate.write("tasks.py", TASKS + LAST_CHECK.format(answer=answer))
    estate.set_program("data", 'Item("logs")\nItem("new")')

    assert estate.cli("deploy --all --allow settled").code == 0

    assert estate.cloud.mutations == ["create data/dev/new", "asked"] + ["delete data/dev/db"] * answer
    outputs = json.loads(estate.pulumi("data/dev", "stack", "output", "--json").stdout)
    assert outputs == ({} if answer else {"db": None})
