"""The run that people wait for: an output changes, and so does one of each stack downstream."""

from concurrent.futures import ThreadPoolExecutor
from functools import partial

from tests.benchmarks.runs import LEVELS, PRODUCERS, STACKS, STEPS
from tests.benchmarks.timing import Row, new_estate, ours, race, seconds, weigh

UP = ("up", "--yes")
# A plan shows this once the network's first change has reached the last level.
CARRIED = 'value: "0/0" => "1/1"'


def carrying(reads, version=0):
    parts = ', "/", '.join(f'reads("{name}").require_output("value")' for name in reads)
    value = f"pulumi.Output.concat({parts})" if reads else f'"{version}"'
    return f'value = {value}\nItem("main", value=value)\nexport("value", value)'


def standing_on(reads, zone=0):
    """A new zone replaces the network, and its consumers stand in it."""
    uses = ", ".join(f'reads("{name}").require_output("id")' for name in reads)
    return f'export("id", Item("main", zone={zone}, uses=[{uses}]).id)'


def parallel_map(estate, steps, *arguments):
    with ThreadPoolExecutor(12) as pool:
        list(pool.map(lambda step: estate.pulumi(step, *arguments), steps))


def level_by_level(estate, *commands):
    for level in LEVELS:
        for arguments in commands:
            parallel_map(estate, [f"{scope}/{stack}" for scope in level for stack in STACKS], *arguments)


def twelve_stacks(folder, program):
    estate = new_estate(folder)
    for scope, reads in PRODUCERS.items():
        estate.add_scope(scope, program(reads), stacks=STACKS)
    estate.up(*STEPS, secrets="passphrase")
    estate.env["CLOUD_WAIT"] = "3"
    return estate


def carried_diff(folder):
    estate = twelve_stacks(folder, carrying)
    estate.set_program("network", carrying((), 1))
    assert CARRIED in ours(estate, "inv diff --all")
    everything, downstream, bare = race(
        lambda: ours(estate, "inv diff --all"),
        lambda: ours(estate, "inv diff --changed --since HEAD~ --downstream"),
        lambda: level_by_level(estate, ["preview"]),
        rounds=3,
    )
    yield Row("inv diff --all, outputs changing; previews level by level", everything, bare, 1.1)
    yield Row("  the same, as --changed --downstream", downstream, bare)


def carried_deploy(folder):
    estate = twelve_stacks(folder, carrying)

    def timed(version, deploy):
        estate.set_program("network", carrying((), version))
        time = seconds(deploy)
        assert {estate.cloud[f"apps/{stack}/main"]["value"] for stack in STACKS} == {f"{version}/{version}"}
        return time

    time = timed(1, lambda: ours(estate, "inv deploy --all --parallel 12"))
    bare = timed(2, lambda: level_by_level(estate, UP))
    yield Row("inv deploy --all, outputs changing; up --yes level by level", time, bare)
    checked = timed(3, lambda: level_by_level(estate, UP, ["preview", "--refresh"]))
    yield Row("  against up --yes and preview --refresh, level by level", time, checked)


def library(folder):
    """Every program is edited, as after a change to a shared library, and outputs change at every level."""
    estate = twelve_stacks(folder, carrying)

    def edit(version):
        for scope, reads in PRODUCERS.items():
            estate.write_program(scope, f"{carrying(reads, version)}\n# The library is at {version}.")
        estate.push()

    def deployed_in(deploy, version):
        time = seconds(deploy)
        assert {estate.cloud[f"apps/{stack}/main"]["value"] for stack in STACKS} == {f"{version}/{version}"}
        return time

    def diff():
        assert CARRIED in ours(estate, "inv diff --all")

    edit(1)
    times = race(diff, lambda: level_by_level(estate, ["preview"]), rounds=3)
    yield Row("inv diff --all, every program edited; previews level by level", *times, 1.0)
    bare = deployed_in(lambda: level_by_level(estate, UP), 1)
    edit(2)
    time = deployed_in(lambda: ours(estate, "inv deploy --all --parallel 12"), 2)
    yield Row("inv deploy --all, the same; up --yes level by level", time, bare, 1.5)
    states = estate.snapshot(estate.backend)
    times = race(lambda: ours(estate, "inv deploy --all"), lambda: ours(estate, "inv diff --all"), rounds=3)
    assert estate.snapshot(estate.backend) == states
    yield Row("inv deploy --all, nothing to do; inv diff --all", *times, 1.2)


def cutover(folder):
    estate = twelve_stacks(folder, standing_on)
    deploy = partial(ours, estate, "inv deploy --all --parallel 12 --yes --allow destructive")
    estate.set_program("network", standing_on((), zone=1))
    time = seconds(deploy)
    assert (len(estate.cloud.contents), estate.cloud.deletes_in_use) == (len(STEPS), [])
    kept = 'Item("main", zone=1, uses=[])\nexport("id", Item("other").id)'
    estate.set_program("network", kept)
    yield Row("inv deploy --all, a cutover; the same with the old one kept", time, seconds(deploy))


def a_tree(folder, total, on_service):
    """Each project has two stacks, and up to two projects that read it."""
    estate = new_estate(folder)
    if on_service:
        estate.use_service()
    steps = [f"p{number}/{stack}" for number in range(total // 2) for stack in ("dev", "qa")]
    for number in range(total // 2):
        estate.add_scope(f"p{number}", carrying([f"p{(number - 1) // 2}"] if number else []), ("dev", "qa"))
    keys = f"--secrets-provider={'default' if on_service else 'passphrase'}"
    parallel_map(estate, steps, "stack", "init", "--no-select", keys)
    estate.push()
    for depth in range(1, total.bit_length()):
        parallel_map(estate, steps[2**depth - 2 : 2 ** (depth + 1) - 2], *UP, "--skip-preview")
    estate.set_program("p0", carrying((), 1))
    if on_service:
        estate.service.delay = 0.08
    return estate


def hundred_stacks(folder, on_service):
    large, small = (a_tree(folder / str(total), total, on_service) for total in (100, 10))
    for line in ("pulumi-pipeline diff --all", "pulumi-pipeline deploy --all --parallel 12"):
        (time, memory), (tenth_time, tenth_memory) = weigh(large, line), weigh(small, line)
        where = "the service" if on_service else "file://"
        yield Row(f"{line.split()[1]} --all, 100 stacks on {where}; 10 stacks", time, tenth_time, 12)
        yield Row("  memory of our own process", memory, tenth_memory, 12, "MB")
    assert {each["value"] for each in large.cloud.contents} == {"1"}
