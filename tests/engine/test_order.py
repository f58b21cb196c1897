"""Seeded property tests of order, on random graphs, selections and failures."""

import threading
from itertools import combinations, permutations
from pathlib import Path
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pulumi_pipeline import step
from pulumi_pipeline.engine.run import run
from pulumi_pipeline.engine.schedule import in_lanes, longest_chain_first
from pulumi_pipeline.estate.config import Config
from pulumi_pipeline.estate.estate import Estate
from pulumi_pipeline.estate.graph import find_cycle, in_order, reach
from pulumi_pipeline.extensions.extensions import Extensions
from pulumi_pipeline.model.listener import Listener
from pulumi_pipeline.model.request import Request, Selection
from pulumi_pipeline.pipeline.pipeline import Pipeline
from pulumi_pipeline.stacks import process
from pulumi_pipeline.stacks.cache import cache_directory

SEEDED = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
NAMES = [f"{scope}/{stack}" for scope in "abc" for stack in "xyz"]


@pytest.fixture(autouse=True)
def own_cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path))
    cache_directory.cache_clear()
    yield
    cache_directory.cache_clear()


@st.composite
def graphs(draw):
    """Each step with the steps that it needs. Name order says nothing of the graph's."""
    order = draw(st.permutations(NAMES))[: draw(st.integers(1, len(NAMES)))]
    return {
        name: {earlier for earlier in order[:at] if draw(st.integers(0, 3)) == 0}
        for at, name in enumerate(order)
    }


def carry_out(needs, selected, failing=(), action="deploy", parallel=1, **flags):
    """Run Python steps through the engine, and give its report and what happened, in order."""
    events, lock = [], threading.Lock()

    class Watcher(Listener):
        def step_ended(self, ended):
            note("reported" if ended.status == "failed" else "", ended.id)

    def note(*event):
        with lock:
            events.append(event)

    def work(context):
        note("start", context.step)
        note("end", context.step)
        if context.step in failing:
            raise RuntimeError("planned")

    steps = [step(*name.split("/"), actions=action, needs=sorted(needs[name]))(work) for name in needs]
    nowhere = Path("/no-such-repository")
    pipeline = Pipeline(Estate(nowhere, nowhere, Config(), {}, {}), Extensions(steps=steps))
    selection = Selection(steps=tuple(selected), **flags)
    request = Request(
        action=action, selection=selection, parallel=parallel, yes=True, allow=frozenset(["checkout"])
    )
    return run(pipeline, request, Watcher()), events


def started(events):
    return [name for kind, name in events if kind == "start"]


@SEEDED
@given(st.data(), graphs(), st.sampled_from(["deploy", "destroy"]), st.integers(1, 4), st.booleans())
def test_order_holds_whatever_is_selected_and_whatever_fails(data, needs, action, parallel, exclusive):
    selected = data.draw(st.sets(st.sampled_from(sorted(needs)), min_size=1))
    failing = data.draw(st.sets(st.sampled_from(sorted(needs)), max_size=2))

    report, events = carry_out(needs, sorted(selected), failing, action, parallel, exclusive=exclusive)

    taken = selected if exclusive or action == "destroy" else reach(selected, needs.get)
    ran = started(events)
    assert {each.id for each in report.steps} == taken
    assert len(ran) == len(set(ran))
    assert set(ran) == taken or failing & set(ran)
    assert report.exit_code == bool(failing & set(ran))
    for consumer, producer in permutations(taken, 2):
        first, then = (producer, consumer) if action == "deploy" else (consumer, producer)
        if producer in reach(needs[consumer], needs.get) and then in ran:
            assert first not in failing
            assert events.index(("end", first)) < events.index(("start", then))
    # Only steps that were already at work when one failed may still get going.
    failure = next((at for at, (kind, name) in enumerate(events) if kind == "reported"), len(events))
    assert len(started(events[failure:])) < parallel


def test_order_holds_through_a_step_that_is_not_selected():
    needs = {"z/a": set(), "m/b": {"z/a"}, "a/c": {"m/b"}}

    _, events = carry_out(needs, ["a/c", "z/a"], parallel=4, exclusive=True)

    assert [event for event in events if event[0]] == [
        ("start", "z/a"),
        ("end", "z/a"),
        ("start", "a/c"),
        ("end", "a/c"),
    ]


@SEEDED
@given(graphs())
def test_one_at_a_time_is_dependency_order_with_ties_by_name_and_destroy_reverses_it(needs):
    expected = []
    while len(expected) < len(needs):
        expected.append(min(name for name in needs if name not in expected and needs[name] <= set(expected)))

    assert started(carry_out(needs, sorted(needs))[1]) == expected
    assert started(carry_out(needs, sorted(needs), action="destroy")[1]) == expected[::-1]


@SEEDED
@given(graphs())
def test_lanes_keep_every_edge_and_close_no_cycle(needs):
    waits = in_lanes(needs, needs.keys())

    assert find_cycle(waits) is None
    assert all(needs[name] <= waits[name] for name in needs)


def test_a_scopes_stacks_go_in_name_order_where_no_edge_says_otherwise():
    needs = {"app/dev": {"net/dev"}, "app/prod": set(), "net/dev": {"net/shared"}, "net/shared": set()}

    order = list(in_order(in_lanes(needs, needs.keys())))

    assert set(combinations(order, 2)) >= {("app/dev", "app/prod"), ("net/shared", "net/dev")}


def test_the_longest_chain_starts_first():
    needs = {"a/alone": set(), "z/root": set(), "z/middle": {"z/root"}, "z/leaf": {"z/middle"}}

    assert longest_chain_first(needs)[0] == "z/root"


def test_a_clock_runs_only_while_its_step_is_at_work(monkeypatch):
    now = [0]
    monkeypatch.setattr(process, "time", SimpleNamespace(monotonic=lambda: now[0]))
    clock = process.Clock(limit=10)

    now[0] += 100  # Waiting for another step.
    with clock.ticking():
        now[0] += 6
        with clock.ticking(False):
            now[0] += 100  # Waiting for a person.
        assert (clock.elapsed, clock.should_stop) == (6, False)
        now[0] += 4
        assert clock.should_stop
