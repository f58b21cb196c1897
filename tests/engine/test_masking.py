"""A secret that the run knows is masked wherever a program has put it, and the plan can still be approved."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pulumi_pipeline.model import redaction
from pulumi_pipeline.model.masking import masked
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.report import Drift, OutputChanges, Report, ResourceChange, StepReport
from pulumi_pipeline.model.values import admits, remember_secrets
from pulumi_pipeline.render.lines import plain
from pulumi_pipeline.render.markdown.comment import markdown
from pulumi_pipeline.render.terminal.report import ReportView

# Every line of a secret has it, so that no spelling or part of one goes unnoticed.
CORE = "90817263"
EDGE = st.text("ab\"'\\<&é[]* \t", max_size=4)
LINE = st.builds(lambda before, after: before + CORE + after, EDGE, EDGE)
SECRETS = st.lists(LINE, min_size=1, max_size=3).map("\n".join) | st.sampled_from([int(CORE), float(CORE)])


@pytest.fixture(autouse=True)
def forget_secrets(monkeypatch):
    monkeypatch.setattr(redaction, "_known_secrets", ())


def step_with(value, name="db"):
    urn = f"urn:pulumi:dev::app::folder:index:Item::{name}"
    values = {"properties": ("it",), "values": {"it": value}, "before": {"it": [value]}}
    change = ResourceChange("update", urn, "folder:index:Item", name, id=name, **values)
    return StepReport(
        id="app/dev",
        scope="app",
        stack="dev",
        status="ok",
        resources=(change,),
        unplanned=(change,),
        drift=Drift((change,)),
        outputs=OutputChanges(added=("it",), values={"it": value}),
    )


@settings(derandomize=True, database=None, deadline=None, max_examples=60)
@given(SECRETS)
def test_in_every_place_and_view(secret):
    redaction._known_secrets = ()
    remember_secrets({"nested": [secret]})
    pasted = [secret, f"a {secret} z", {f"{secret}": "key"}, json.dumps({"in": secret}), repr([secret])]

    step = masked(step_with(pasted, name=f"db-{secret}"))

    report = Report(action="diff", ok=True, steps=(step,))
    lines = ReportView(40, detail=True).ending(report)
    seen = [
        msgspec.json.encode(report).decode(),
        markdown(report),
        *map(plain, lines),
        redact(str(pasted[1])),
    ]
    assert CORE not in "".join(seen)
    assert admits(step.resources[0].values, {"it": pasted})


def test_the_text_around_a_mask_must_still_match():
    assert admits("db-[secret]-[0]*", "db-anything-[0]*")
    assert not admits("db-[secret]-[0]*", "db-anything-0")
    assert not admits({"[secret]": 1}, {"key": 2})
    assert not admits({"[secret]": 1}, {})


def test_a_secret_that_is_also_one_of_our_words_breaks_no_report():
    remember_secrets(["update", "app/dev", "secret", "short"])

    step = masked(step_with("update short"))

    assert (step.id, step.resources[0].op) == ("app/dev", "update")
    assert redact(step.resources[0].values["it"]) == "[secret] short"
