"""What a run that deletes pays for the other stacks in its backend."""

import json
import resource
import shutil
import time

from tests.benchmarks.timing import Row, new_estate, ours
from tests.support.sandbox import Sandbox

OTHERS = 500
RESOURCES = 20
NETWORK = 'export("vpc", Item("vpc", zone="{zone}").uid)'


def add_others(estate):
    """Write states as copies of a real one, each with more resources and a reference to another of them."""
    folder = estate.backend / ".pulumi/stacks"
    original = (folder / "network/dev.json").read_text()
    for number in range(OTHERS):
        name = f"theirs{number}"
        state = json.loads(
            original.replace("::network::", f"::{name}::").replace("network-dev", f"{name}-dev")
        )
        records = state["checkpoint"]["latest"]["resources"]
        root, item = records[0], records.pop()
        root["outputs"] = {"id": f"uid-{number:04}x000"}
        for each in range(RESOURCES):
            id = f"item-{number:04}x{each:03}"
            values = {"name": id, "tags": {"note": "x" * 200}}
            records.append(
                item | {"urn": f"{item['urn']}{each}", "id": id, "inputs": values, "outputs": values}
            )
        read = f"organization/theirs{number // 2}/dev"
        kind = "pulumi:pulumi:StackReference"
        reference = {"urn": f"urn:pulumi:dev::{name}::{kind}::{read}", "type": kind, "id": read}
        records.append(reference | {"custom": True, "external": True, "outputs": {"outputs": {}}})
        (folder / name).mkdir()
        (folder / name / "dev.json").write_text(json.dumps(state, indent=4))


def replace_the_network(estate, zone):
    """Return the wall and CPU seconds of a deploy that deletes."""

    def clocks():
        used = resource.getrusage(resource.RUSAGE_CHILDREN)
        return time.perf_counter(), used.ru_utime + used.ru_stime

    estate.set_program("network", NETWORK.format(zone=zone))
    estate.cloud.forget_calls()
    before = clocks()
    ours(estate, "pulumi-pipeline deploy --all --yes")
    after = clocks()
    assert estate.cloud.mutations == ["create network/dev/vpc", "delete network/dev/vpc"]
    return after[0] - before[0], after[1] - before[1]


def other_stacks(folder):
    alone = new_estate(folder / "alone")
    alone.add_scope("network", NETWORK.format(zone="a"), vault=True)
    alone.up("network/dev")
    crowded = Sandbox(shutil.copytree(alone.base, folder / "crowded"))
    crowded.env = {
        name: value.replace(str(alone.base), str(crowded.base)) for name, value in alone.env.items()
    }
    add_others(crowded)
    for run, zone in (("first", "b"), ("second", "c")):
        (wall, cpu), (wall_alone, cpu_alone) = (replace_the_network(each, zone) for each in (crowded, alone))
        target = (wall_alone + 3) / wall_alone if run == "second" else None
        yield Row(f"a {run} deploy that deletes, {OTHERS} other stacks; none", wall, wall_alone, target)
        yield Row("  CPU time of all processes", cpu, cpu_alone)
