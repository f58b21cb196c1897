"""Cutover on fake runners: whatever fails, nothing is deleted from under a step that has still to move."""

from hypothesis import given
from hypothesis import strategies as st

from pulumi_pipeline.workspace.graph.order import reach, reverse
from tests.engine.test_order import SEEDED, graphs, own_cache, some_of  # noqa: F401
from tests.support.fake_runner import Script, interrupt

EVENTS = st.sampled_from(["replan", "apply", "delete", "verify", "finish"])


@SEEDED
@given(st.data(), graphs(), st.integers(1, 4), st.sampled_from([None, "fail", "keep going", "interrupt"]))
def test_a_delete_comes_after_all_that_changes_downstream(data, needs, parallel, trouble):
    event = (data.draw(EVENTS), data.draw(st.sampled_from(sorted(needs))))
    troubles = {None: {}, "interrupt": {"on": {event: interrupt}}}.get(trouble, {"failing": [event]})
    script = Script(needs, **troubles)
    script.has_cutover, script.deletes = True, some_of(data, needs, min_size=1)
    script.updates = set(needs)

    report = script.carry_out(parallel=parallel, request={"keep_going": trouble == "keep going"})

    statuses = {step.id: step.status for step in report.steps}
    for name in script.those("delete"):
        earlier = script.events[: script.events.index(("delete", name))]
        assert all(("ok", each) in earlier for each in reach([name], reverse(needs).get) - {name})
    if not (trouble and event in script.events):
        assert (report.exit_code, sorted(script.those("delete"))) == (0, sorted(script.deletes))
        assert set(statuses.values()) == {"ok"}
    waiting = [name for name, status in statuses.items() if status == "deferred"]
    assert not waiting or (report.exit_code and "Still to be deleted" in " ".join(report.notes))


def test_a_step_whose_consumers_do_not_change_is_applied_once():
    script = Script({"a/x": set(), "b/x": {"a/x"}})
    script.has_cutover, script.deletes = True, {"a/x"}

    script.carry_out()

    assert script.those("replan") == []
    assert script.events.index(("delete", "a/x")) < script.events.index(("apply", "b/x"))
