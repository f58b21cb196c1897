"""What a step's report keeps of its gates when the step is judged a second time, or is interrupted."""

from pulumi_pipeline.gates.destructive import Destructive
from pulumi_pipeline.gates.gate import Objection
from tests.engine.test_order import own_cache  # noqa: F401
from tests.support.fake_runner import Script, interrupt


def judged_twice(monkeypatch, script):
    """The gate objects to the first plan of a/x alone."""
    objections = [Objection("It would undo a hotfix.")]

    def check(gate, subject):
        return [objections.pop()] if subject.step.id == "a/x" and objections else []

    monkeypatch.setattr(Destructive, "check", check)
    report = script.carry_out(request={"allow": frozenset(["checkout", "destructive"])})
    assert script.those("replan") == ["a/x"]
    return next(gate for gate in report.steps[0].gates if gate.name == "destructive")


def test_a_waiver_that_the_first_apply_used_stays_in_the_report(monkeypatch):
    script = Script({"a/x": set(), "b/x": {"a/x"}})
    script.has_cutover, script.deletes, script.updates = True, {"a/x"}, {"b/x"}

    gate = judged_twice(monkeypatch, script)

    assert (gate.verdict, gate.reasons) == ("waived", ("It would undo a hotfix.",))


def test_a_waiver_that_no_apply_needed_does_not(monkeypatch):
    assert judged_twice(monkeypatch, Script({"a/x": set()}, moves=["a/x"])).verdict == "passed"


def test_an_interrupt_while_a_failed_step_is_judged_leaves_its_error_in_the_report(monkeypatch):
    def check(gate, subject):
        interrupt(gate.context)
        gate.context.interrupt.check()

    monkeypatch.setattr(Destructive, "check", check)

    report = Script({"a/x": set()}, failing=[("plan", "a/x")]).carry_out()

    assert report.exit_code == 130
    assert [(step.status, step.error) for step in report.steps] == [("failed", "Scripted.")]
