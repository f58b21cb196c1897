from collections import Counter

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pulumi_pipeline.ci.packing import Unit, in_waves, with_needs
from pulumi_pipeline.model.ids import stack_of


def units_of(waits):
    return {step: Unit(stack_of(step), (step,)) for step in waits}


def check_order(waits, jobs):
    """Each step is in one job, of its own name, and after all that it waits for."""
    assert sorted(step for job in jobs for step in job.steps) == sorted(waits)
    job_of = {step: number for number, job in enumerate(jobs) for step in job.steps}
    above = []
    for number, job in enumerate(jobs):
        assert set(map(stack_of, job.steps)) == {job.stack}
        above.append(set(job.needs).union(*(above[other] for other in job.needs)))
        for step in job.steps:
            for earlier in waits[step]:
                if job_of[earlier] == number:
                    assert job.steps.index(earlier) < job.steps.index(step)
                else:
                    assert job_of[earlier] in above[number] and jobs[job_of[earlier]].wave < job.wave


SHAPES = {
    "wide": {f"s{at}/n{at % 4}": [] for at in range(1000)},
    "chain": {f"s{at}/dev": [f"s{at - 1}/dev"] * bool(at) for at in range(1000)},
    "fan in": {f"s{at}/dev": [] for at in range(999)} | {"last/dev": [f"s{at}/dev" for at in range(999)]},
    "layers": {
        f"s{at}/n{name}": [f"s{other}/n{name}" for other in range(max(0, at // 25 * 25 - 25), at // 25 * 25)]
        + [f"s{at}/n{name - 1}"] * bool(name)
        for at in range(250)
        for name in range(4)
    },
    "tenants": {f"s{at}/t{at % 300}": [] for at in range(999)}
    | {"last/all": [f"s{at}/t{at % 300}" for at in range(999)]},
}


@pytest.mark.parametrize("shape", SHAPES)
def test_1000_steps_fit_each_systems_limits(shape):
    waits = SHAPES[shape]

    waves = in_waves(units_of(waits), waits, 256, 10)
    needing = with_needs(units_of(waits), waits, 450, 50)

    check_order(waits, waves)
    check_order(waits, [replace(job, wave=at) for at, job in enumerate(needing)])
    assert waves[-1].wave < 10 and max(Counter(job.wave for job in waves).values()) <= 256
    assert len(needing) <= 450 and max(len(job.needs) for job in needing) <= 50


def test_steps_that_fit_get_a_job_each():
    waits = {"a/dev": [], "b/dev": ["a/dev"], "c/dev": ["a/dev"], "d/dev": ["a/dev", "b/dev", "c/dev"]}

    assert [job.wave for job in in_waves(units_of(waits), waits, 256, 10)] == [0, 1, 1, 2]
    assert [job.needs for job in with_needs(units_of(waits), waits, 450, 50)] == [(), (0,), (0,), (1, 2)]


@settings(max_examples=150, deadline=None, derandomize=True, database=None)
@given(
    st.lists(st.tuples(st.sampled_from("abcd"), st.sets(st.integers(0, 20))), max_size=20), st.integers(1, 4)
)
def test_any_graph_keeps_its_order_under_any_limit(drawn, limit):
    names = [f"s{at}/{stack}" for at, (stack, _) in enumerate(drawn)]
    waits = {
        names[at]: [names[other] for other in earlier if other < at] for at, (_, earlier) in enumerate(drawn)
    }

    waves = in_waves(units_of(waits), waits, limit, limit)
    needing = with_needs(units_of(waits), waits, 3 * limit, limit)

    check_order(waits, waves)
    check_order(waits, [replace(job, wave=at) for at, job in enumerate(needing)])
    assert all(size <= limit for size in Counter(job.wave for job in waves).values())
    assert all(len(job.needs) <= limit for job in needing)
