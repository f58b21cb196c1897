import pytest

from pulumi_pipeline.gates import settled
from pulumi_pipeline.gates.registry import judge
from pulumi_pipeline.model.plan import Plan
from tests.ci.support import change


@pytest.mark.parametrize(
    ("changes", "verdict"),
    [
        ([change("update", "a"), change("replace", "b", possible=True)], "warned"),
        ([change("replace", "b", possible=True)], "warned"),
        ([change("update", "a"), change("replace", "b")], "refused"),
    ],
)
def test_what_only_follows_from_a_perpetual_diff_does_not_refuse(changes, verdict):
    gate = judge("settled", settled.objections("network/dev", Plan(tuple(changes)), protected=True))

    assert gate.verdict == verdict
    assert any("replace b" in reason for reason in gate.reasons)


@pytest.mark.parametrize(
    ("sandbox", "advice"),
    [(None, "drift --step network/dev"), ("pr-1", "diff --step network/dev --refresh --sandbox pr-1")],
)
def test_the_advice_looks_at_the_stack_that_was_applied(sandbox, advice):
    [found] = settled.objections("network/dev", Plan((change("replace", "b"),)), False, sandbox=sandbox)

    assert found.reason.endswith(f"pulumi-pipeline {advice}")
