"""The engine on fake runners: seeded property tests of order, failure and interrupts."""

from itertools import combinations, permutations
from types import SimpleNamespace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from pulumi_pipeline.engine.ordering import in_lanes
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.steps.runner import Result, StepRun
from pulumi_pipeline.system import process
from pulumi_pipeline.system.cache import cache_directory
from pulumi_pipeline.workspace.graph.order import find_cycle, in_order, reach, reverse
from tests.support.fake_runner import Script, interrupt

SEEDED = settings(derandomize=True, database=None, deadline=None, suppress_health_check=list(HealthCheck))
METHODS = ["plan", "compare", "replan", "apply", "verify", "finish"]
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


def some_of(data, names, **size):
    return data.draw(st.sets(st.sampled_from(sorted(names)), **size)) if names else set()


def went_in_order(script, needs, steps, action="deploy"):
    for consumer, producer in permutations(steps, 2):
        first, then = (producer, consumer) if action == "deploy" else (consumer, producer)
        if producer in reach(needs[consumer], needs.get) and then in script.those("apply"):
            assert script.events.index(("ok", first)) < script.events.index(("apply", then))


@SEEDED
@given(st.data(), graphs(), st.sampled_from(["deploy", "destroy"]), st.integers(1, 4), st.booleans())
def test_order_holds_whatever_is_selected_and_whatever_fails(data, needs, action, parallel, exclusive):
    selected, failing = some_of(data, needs, min_size=1), some_of(data, needs, max_size=2)
    script = Script(needs, failing=[("apply", name) for name in failing], moves=some_of(data, needs))

    report = script.carry_out(sorted(selected), action, parallel, exclusive=exclusive)

    taken = selected if exclusive or action == "destroy" else reach(selected, needs.get)
    ran = script.those("apply")
    assert {each.id for each in report.steps} == taken
    assert len(ran) == len(set(ran))
    assert set(ran) == taken or failing & set(ran)
    assert report.exit_code == bool(failing & set(ran))
    went_in_order(script, needs, taken, action)
    # Only steps that were already at work when one failed may still get going.
    failure = next((at for at, (kind, _) in enumerate(script.events) if kind == "failed"), len(script.events))
    assert len(script.those("apply", failure)) < parallel


@SEEDED
@given(st.data(), graphs(), st.integers(1, 4))
def test_order_holds_however_late_an_edge_is_found(data, needs, parallel):
    reads = {name: some_of(data, needs[name]) for name in needs}
    late = {name: needs[name] - reads[name] for name in needs}
    script = Script(dict.fromkeys(needs, ()), reads, late)

    report = script.carry_out(parallel=parallel)

    assert (report.exit_code, sorted(script.those("apply"))) == (0, sorted(needs))
    went_in_order(script, needs, needs)


@SEEDED
@given(st.data(), graphs(), st.integers(1, 4), st.sampled_from(METHODS), st.booleans())
def test_a_failure_or_interrupt_anywhere_leaves_a_true_report(data, needs, parallel, method, is_interrupt):
    event = (method, data.draw(st.sampled_from(sorted(needs))))
    trouble = {"on": {event: interrupt}} if is_interrupt else {"failing": [event]}
    script = Script(needs, moves=list(needs), **trouble)

    report = script.carry_out(parallel=parallel)

    assert report.exit_code == (130 if is_interrupt else 1)
    went_in_order(script, needs, needs)
    assert method != "plan" or not script.those("apply")
    assert len(script.those("apply", script.events.index(event) + 1)) < parallel or not is_interrupt
    for each in report.steps:
        has_failed = each.id == event[1] and not is_interrupt
        assert each.applied == (each.id in script.those("verify"))
        unapplied = "cancelled" if is_interrupt else "skipped"
        assert each.status == ("failed" if has_failed else "ok" if each.applied else unapplied)


@SEEDED
@given(st.data(), graphs(), st.sampled_from(["deploy", "destroy"]), st.sampled_from(["plan", "apply"]))
def test_keep_going_runs_all_that_does_not_wait_for_a_failure(data, needs, action, method):
    failing = some_of(data, needs, min_size=1, max_size=2)
    script = Script(needs, failing=[(method, name) for name in failing])

    report = script.carry_out(action=action, parallel=3, request={"keep_going": True})

    waits = needs if action == "deploy" else reverse(needs)
    free = {name for name in needs if not failing & reach([name], waits.get)}
    assert (report.exit_code, {each.id for each in report.steps if each.status == "ok"}) == (1, free)
    assert set(script.those("finish")) == free


def test_order_holds_through_a_step_that_is_not_selected():
    script = Script({"z/a": set(), "m/b": {"z/a"}, "a/c": {"m/b"}})

    script.carry_out(["a/c", "z/a"], parallel=4, exclusive=True)

    assert script.events.index(("finish", "z/a")) < script.events.index(("compare", "a/c"))


@SEEDED
@given(graphs())
def test_one_at_a_time_is_dependency_order_with_ties_by_name_and_destroy_reverses_it(needs):
    expected = []
    while len(expected) < len(needs):
        expected.append(min(name for name in needs if name not in expected and needs[name] <= set(expected)))

    for action, order in (("deploy", expected), ("destroy", expected[::-1])):
        script = Script(needs)
        script.carry_out(action=action)
        assert script.those("apply") == order


def test_a_cycle_that_only_a_late_plan_shows_fails_a_step_and_does_not_hang():
    script = Script({"a/x": (), "b/x": ()}, reads={"b/x": {"a/x"}}, late_reads={"a/x": {"b/x"}})

    report = script.carry_out()

    assert [each.status for each in report.steps] == ["failed", "skipped"]
    assert "a/x -> b/x -> a/x" in report.steps[0].error


def test_a_step_whose_basis_never_stops_changing_is_not_applied():
    script = Script({"a/x": ()}, moves=["a/x"] * 100)

    [step] = script.carry_out().steps

    assert (step.status, script.those("apply")) == ("failed", [])
    assert "had changed again" in step.error


def test_the_basis_is_compared_after_the_second_question_is_answered():
    class Person(Script):
        attended = True

        def confirm(self, question, answers):
            self.events.append(("ask", question))
            return True

    script = Person({"a/x": ()}, moves=["a/x"])
    script.on["replan", "a/x"] = lambda context: script.deletes.add("a/x")

    assert script.carry_out().exit_code == 0

    assert [kind for kind, _ in script.events][:7] == [
        "plan",
        "ask",
        "compare",
        "replan",
        "ask",
        "compare",
        "apply",
    ]


def test_a_producer_that_only_a_plan_reveals_is_admitted_like_any_other():
    seen = []

    def refuse_prod(action, steps):
        seen.append(list(steps))
        assert "net/prod" not in steps

    needs = dict.fromkeys(["app/dev", "net/dev", "net/prod"], ())
    reads = {"app/dev": {"net/dev"}}

    report = Script(needs, reads, before_run=refuse_prod).carry_out(
        ["app/dev"], config={"owned_stacks": ("app/*",)}, upstream=True
    )

    assert seen == [["app/dev"], ["net/dev", "app/dev"]]
    assert [(step.id, gate.name) for step, gate in report.all_gates() if gate.verdict == "refused"] == [
        ("net/dev", "ownership")
    ]
    script = Script(needs, {"app/dev": {"net/prod"}}, before_run=refuse_prod)
    with pytest.raises(PipelineError, match="before_run hook stopped the run"):
        script.carry_out(["app/dev"], upstream=True)
    assert script.events == [("plan", "app/dev")]


def test_a_move_that_the_table_lacks_is_refused():
    with pytest.raises(ValueError, match="can't go from planned to applied"):
        StepRun("a/x", None, "planned").after(Result("applied"))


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
