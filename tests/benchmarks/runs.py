"""Previews and deploys of twelve stacks in three levels, against bare Pulumi."""

import shutil
from concurrent.futures import ThreadPoolExecutor

from pulumi_pipeline.engine.ordering import default_parallel
from tests.benchmarks.scale import add_stacks
from tests.benchmarks.timing import Row, new_estate, ours, race, seconds, weigh

STACKS = ("dev", "qa", "prod")
PRODUCERS = {"network": (), "data": ("network",), "cluster": ("network",), "apps": ("data", "cluster")}
STEPS = [f"{scope}/{stack}" for scope in PRODUCERS for stack in STACKS]
LEVELS = (("network",), ("data", "cluster"), ("apps",))
WAIT = {"CLOUD_WAIT": "5"}


def program(scope, size):
    inputs = "".join(f', {name}=reads("{name}").require_output("name")' for name in PRODUCERS[scope])
    return f'Thing("main", size={size}{inputs})\nexport("name", "{scope}")'


def deployed(folder):
    estate = new_estate(folder)
    for scope in PRODUCERS:
        estate.add_scope(scope, program(scope, 0), stacks=STACKS)
    estate.up(*STEPS, secrets="passphrase")
    return estate


def change_every_stack(estate, size):
    for scope in PRODUCERS:
        estate.set_program(scope, program(scope, size))


def bare_previews(estate, parallel):
    with ThreadPoolExecutor(parallel) as pool:
        list(pool.map(lambda step: estate.pulumi(step, "preview"), STEPS))


def one_diff(folder):
    estate = deployed(folder)

    def compare(label):
        ours(estate, "inv network.diff --stack dev")
        times = race(
            lambda: ours(estate, "inv network.diff --stack dev"),
            lambda: estate.pulumi("network/dev", "preview"),
            rounds=15,
        )
        return Row(f"inv network.diff --stack dev, {label}; one bare preview", *times, 1.15)

    yield compare("12 stacks")
    add_stacks(estate, 988)
    yield compare("1,000 stacks")


def diff_all(folder):
    estate = _waiting(deployed(folder))

    def diff():
        ours(estate, "inv diff --all")

    def with_no_cache():
        shutil.rmtree(estate.cache)
        diff()

    diff()
    cold, warm, bare = race(with_no_cache, diff, lambda: bare_previews(estate, default_parallel()), rounds=3)
    yield Row(f"inv diff --all; bare previews, {default_parallel()} at once", warm, bare, 1.15)
    yield Row("  the same, with an empty cache", cold, bare, 1.1)
    yield Row("  against a loop of bare previews", warm, seconds(lambda: bare_previews(estate, 1)))


def deploy_all(folder):
    estate = _waiting(deployed(folder))

    def loop():
        for step in STEPS:
            estate.pulumi(step, "up", "--yes")
            estate.pulumi(step, "preview", "--refresh")

    change_every_stack(estate, 1)
    time = seconds(lambda: ours(estate, "inv deploy --all --parallel 8"))
    assert {estate.cloud[f"{step}/main"]["size"] for step in STEPS} == {1}
    change_every_stack(estate, 2)
    yield Row("inv deploy --all --parallel 8; a loop of up and preview", time, seconds(loop), 1 / 2.5)


def parallelism(folder):
    """What the default `--parallel` rests on."""
    estate = _waiting(deployed(folder))
    ours(estate, "inv diff --all")
    measured = {
        number: weigh(estate, f"inv diff --all --parallel {number}", children=True)
        for number in (2, 4, 8, 12)
    }
    for number in (4, 8, 12):
        yield Row(f"inv diff --all --parallel {number}; --parallel 2", measured[number][0], measured[2][0])
        yield Row(
            "  memory, with every process that it starts", measured[number][1], measured[2][1], unit="MB"
        )


def _waiting(estate):
    estate.env |= WAIT
    return estate
