"""Our own share of a large run. A script that answers at once stands in for Pulumi."""

import json
import os

from tests.benchmarks.scale import STACKS, add_stacks, producers, tenfold
from tests.benchmarks.timing import new_estate

STAND_IN = """#!/bin/sh
for word; do
  case $word in --stack=*) stack=${word#*=};; --event-log=*) log=${word#*=};; --refresh) after=1;; esac
done
answers="$ANSWERS/${PWD##*/}-$stack"
case "$1 $2" in
  version*) echo v3.125.0;;
  "stack export") exec cat "$answers.state";;
  stack*) echo "[]";;
  *) exec cat "$answers.events$after" >"$log";;
esac
"""


def write_answers(folder, number, stack):
    """The stack is deployed and reads its producers. A run updates one resource."""
    root = {"urn": f"urn:pulumi:{stack}::p{number}::pulumi:pulumi:Stack::main", "type": "pulumi:pulumi:Stack"}
    thing = {"urn": f"urn:pulumi:{stack}::p{number}::cloud:index:Thing::main", "type": "cloud:index:Thing"}
    references = [
        {
            "urn": f"urn:pulumi:{stack}::p{number}::pulumi:pulumi:StackReference::p{each}",
            "type": "pulumi:pulumi:StackReference",
            "id": f"organization/p{each}/{stack}",
        }
        for each in producers(number)
    ]
    sizes = [{"custom": True, "inputs": {"size": size}} for size in (1, 2)]
    reads = [each | {"op": "read", "new": {"id": each["id"], "custom": True}} for each in references]
    update = thing | {"op": "update", "old": sizes[0], "new": sizes[1]}

    def log(steps):
        events = [
            {kind: {"metadata": step}} for step in steps for kind in ("resourcePreEvent", "resOutputsEvent")
        ]
        return "".join(json.dumps(event) + "\n" for event in [*events, {"summaryEvent": {}}])

    state = {"deployment": {"resources": [root, thing, *references]}}
    (folder / f"p{number}-{stack}.state").write_text(json.dumps(state))
    (folder / f"p{number}-{stack}.events").write_text(log([*reads, update]))
    (folder / f"p{number}-{stack}.events1").write_text(log(reads))


def pretending(folder, total):
    estate = add_stacks(new_estate(folder), total)
    answers = folder / "answers"
    answers.mkdir()
    (estate.backend / ".pulumi").mkdir()
    (answers / "pulumi").write_text(STAND_IN)
    (answers / "pulumi").chmod(0o755)
    for number in range(total // len(STACKS)):
        for stack in STACKS:
            write_answers(answers, number, stack)
    estate.env |= {"ANSWERS": str(answers), "PATH": f"{answers}{os.pathsep}{estate.env['PATH']}"}
    return estate


def large_runs(folder):
    large, small = (pretending(folder / str(total), total) for total in (1000, 100))
    for line in ("pulumi-pipeline diff --all", "pulumi-pipeline deploy --all"):
        yield from tenfold("1,000 stacks, no Pulumi", large, small, line)
