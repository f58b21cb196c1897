"""Large estates and large states."""

import json
import subprocess

from tests.benchmarks.timing import Row, new_estate, ours, race, weigh

STACKS = ("dev", "qa", "staging", "prod")


def producers(number):
    """Each project reads up to two earlier ones."""
    return sorted({(number - 1) // 2, (number - 1) // 3} if number else ())


def add_stacks(estate, total):
    for number in range(total // len(STACKS)):
        folder = f"deploy/team{number % 10}/p{number}"
        references = (
            f'pulumi.StackReference(f"organization/p{each}/{{pulumi.get_stack()}}")\n'
            for each in producers(number)
        )
        estate.write(f"{folder}/Pulumi.yaml", f"name: p{number}\nruntime: python\n")
        estate.write(f"{folder}/__main__.py", "import pulumi\n" + "".join(references))
        for stack in STACKS:
            estate.write(f"{folder}/Pulumi.{stack}.yaml", f"config:\n  p{number}:size: 1\n")
    estate.push()
    return estate


def terragrunt_units(estate, total):
    """The same graph, a unit for each stack."""
    for number in range(total // len(STACKS)):
        for stack in STACKS:
            blocks = (
                f'dependency "p{each}" {{\n  config_path = "../../../team{each % 10}/p{each}/{stack}"\n}}\n'
                for each in producers(number)
            )
            estate.write(f"team{number % 10}/p{number}/{stack}/terragrunt.hcl", "".join(blocks))
    estate.push()
    return estate


def listing(folder):
    estate = add_stacks(new_estate(folder / "ours"), 1000)
    units = terragrunt_units(new_estate(folder / "theirs"), 1000)

    def find():
        found = subprocess.check_output(["terragrunt", "find", "--dag"], cwd=units.root, env=units.env)
        assert len(found.splitlines()) == 1000

    steps = json.loads(ours(estate, "pulumi-pipeline list --json"))["steps"]
    assert (len(steps), sum(not step["needs"] for step in steps)) == (1000, len(STACKS))
    times = race(lambda: ours(estate, "pulumi-pipeline list"), find, rounds=9)
    yield Row("pulumi-pipeline list, 1,000 stacks; terragrunt find --dag", *times, 1)


def tenfold(label, large, small, line):
    ours(small, line)
    (time, memory), (tenth_time, tenth_memory) = (
        min(weigh(each, line) for _ in range(2)) for each in (large, small)
    )
    yield Row(f"{line.removeprefix('pulumi-pipeline ')}, {label}; a tenth", time, tenth_time, 12)
    yield Row("  memory of our own process", memory, tenth_memory, 12, "MB")


def many_stacks(folder):
    large, small = (add_stacks(new_estate(folder / str(total)), total) for total in (10_000, 1000))
    for line in (
        "pulumi-pipeline list",
        "pulumi-pipeline list --pending",
        "pulumi-pipeline refresh --all --dry",
    ):
        yield from tenfold("10,000 stacks", large, small, line)


def with_state(folder, resources):
    """One stack whose state has this many resources, none of which its program registers."""
    estate = new_estate(folder)
    estate.add_scope("network", 'export("name", "network")')
    estate.up("network/dev", secrets="passphrase")
    state = json.loads(estate.pulumi("network/dev", "stack", "export").stdout)
    listed = state["deployment"]["resources"]
    values = {"size": 1, "tags": {"team": "platform", "note": "x" * 200}}
    record = {
        "type": "cloud:index:Group",
        "custom": False,
        "parent": listed[0]["urn"],
        "inputs": values,
        "outputs": values,
    }
    listed += [
        {"urn": f"urn:pulumi:dev::network::cloud:index:Group::r{number}", **record}
        for number in range(resources)
    ]
    (folder / "state.json").write_text(json.dumps(state))
    estate.pulumi("network/dev", "stack", "import", "--file", str(folder / "state.json"))
    return estate


def large_state(folder):
    large, small = (with_state(folder / str(total), total) for total in (50_000, 5000))
    for line in ("pulumi-pipeline status", "pulumi-pipeline doctor", "pulumi-pipeline destroy --all --dry"):
        yield from tenfold("50,000 resources", large, small, line)
