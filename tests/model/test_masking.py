"""A secret that the run knows is masked wherever a program has put it, and the plan can still be approved."""

import base64
import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from msgspec.structs import replace

from pulumi_pipeline.gates.approved import describe_extra_changes
from pulumi_pipeline.model import redaction
from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.masking import masked
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.report import Drift, OutputChanges, Report, ResourceChange, StepReport
from pulumi_pipeline.model.values import admits, remember_secrets
from pulumi_pipeline.pulumi_cli.event_types import EngineStep, State
from pulumi_pipeline.pulumi_cli.operations.sequences import change_of
from pulumi_pipeline.render.lines import paragraph, plain
from pulumi_pipeline.render.markdown.comment import markdown
from pulumi_pipeline.render.terminal.report import ReportView
from pulumi_pipeline.steps.stack.forecast import last_line
from tests.engine.test_order import own_cache  # noqa: F401
from tests.support.fake_runner import Script

# Every line of a secret has it, so that no spelling or part of one goes unnoticed.
CORE = "90817263"
EDGE = st.text("ab\"'\\<&é[]* \t", max_size=4)
LINE = st.builds(lambda before, after: before + CORE + after, EDGE, EDGE)
SECRETS = st.lists(LINE, min_size=1, max_size=3).map("\n".join) | st.sampled_from([int(CORE), float(CORE)])


@pytest.fixture(autouse=True)
def forget_secrets(monkeypatch):
    monkeypatch.setattr(redaction, "_known_secrets", {})
    monkeypatch.setattr(redaction, "_public_names", set())
    redaction.never_mask([])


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
    redaction._known_secrets = {}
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


@pytest.mark.parametrize("secret", [f'{CORE}"a', f"{CORE}\\a", f"{CORE}&a", f"{CORE}é"])
def test_a_secret_that_appears_only_escaped_inside_a_json_text(secret):
    remember_secrets(secret)
    as_go_writes_it = json.dumps({"password": secret}).replace("&", "\\u0026")

    step = masked(step_with(as_go_writes_it))

    assert step.resources[0].values == step.outputs.values == {"it": '{"password": "[secret]"}'}


def test_a_secret_that_is_learnt_after_the_reason_for_a_change_was_written():
    secret = f"{CORE}  and\t{CORE}"
    old = State(id="1", custom=True, init_errors=[f"login failed for {secret}"])
    update = EngineStep("update", "urn:pulumi:dev::app::a:b:C::db", "a:b:C", old, State(custom=True))
    change = replace(change_of([update], preview=True), view_of=f"module-{secret}")
    remember_secrets(secret)

    (shown,) = masked(replace(step_with(""), resources=(change,))).resources

    assert shown.reason.endswith("login failed for [secret]")
    assert shown.view_of == "module-[secret]"


@pytest.mark.parametrize("before", ["", "a", "ab", "admin:"])
@pytest.mark.parametrize("after", ["", "y", "yz", "\nexit 0"])
@pytest.mark.parametrize("encode", [base64.b64encode, base64.urlsafe_b64encode])
def test_a_secret_at_any_offset_of_a_text_in_base64(before, after, encode):
    secret = f"{CORE}???>>>{CORE}"
    remember_secrets(secret)
    encoded = encode(f"{before}{secret}{after}".encode()).decode()

    start, mask, end = redact(encoded).partition("[secret]")

    # Only a character that also has bits of a neighbour may stay.
    assert mask
    assert len(start) * 6 < len(before) * 8 + 6
    assert len(end.rstrip("=")) * 6 < len(after) * 8 + 12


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


def test_a_secret_is_masked_before_it_is_cut_or_wrapped():
    long, spaced = CORE * 48, f"{CORE} and then {CORE}"
    remember_secrets([long, spaced])

    assert last_line(StepFailed(f"Throttling: Rate exceeded for {long}")).endswith("for [secret]")
    assert CORE not in "".join(map(plain, paragraph(f"The provider said {spaced}", 28)))


def test_a_secret_that_pulumi_or_a_provider_cut_short():
    remember_secrets(CORE * 48)

    assert redact(f'login: "{(CORE * 48)[:150]}..."') == 'login: "[secret]..."'
    assert redact(f"{CORE}… is too little to tell") == f"{CORE}… is too little to tell"


@pytest.mark.parametrize("others", [0, 300])
def test_secrets_that_overlap_among_any_number_of_others(others):
    remember_secrets(["first-shared", "shared-second", *(f"{number:06}-other" for number in range(others))])

    assert redact("a first-shared-second z first-shared") == "a [secret] z [secret]"


def test_a_step_id_is_never_masked():
    script = Script({"network/prod": set()})
    script.carry_out()
    remember_secrets("network")

    assert plain("[network/prod] wrong password: network") == "[network/prod] wrong password: [secret]"


def test_a_review_that_masks_part_of_an_id_covers_the_delete_of_that_old_copy():
    remember_secrets(CORE)
    step = replace(step_with("", name=f"db-{CORE}"), outputs=OutputChanges())
    (change,) = step.resources
    reviewed = masked(replace(step, resources=(replace(change, op="replace"),)))
    old_copy = ResourceChange("delete", change.urn, change.type, change.name, id=change.id, old_copy=True)

    assert list(describe_extra_changes(reviewed, replace(step, resources=(old_copy,)))) == []
    assert list(
        describe_extra_changes(reviewed, replace(step, resources=(replace(old_copy, id=f"other-{CORE}"),)))
    )
