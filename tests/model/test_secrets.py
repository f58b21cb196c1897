"""A planted secret appears in no output, report, log or cache."""

import json

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.values import from_wire, shown, without_secrets
from pulumi_pipeline.pulumi_cli.state.export import _fingerprints
from tests.support.vault import SECRETS_PROVIDER

PLANTED = "-".join(["planted", "for", "the", "test"])
SIGNATURE = {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270"}


def nested(leaves):
    return st.recursive(
        leaves,
        lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text("ab"), inner),
        max_leaves=8,
    )


def as_secret(value, from_state):
    return SIGNATURE | ({"plaintext": json.dumps(value)} if from_state else {"value": value})


SECRETS = st.builds(as_secret, nested(st.just(PLANTED)), st.booleans())


@settings(derandomize=True, database=None, deadline=None)
@given(nested(SECRETS | st.integers() | st.just("public")))
def test_at_any_depth_of_an_output(wire):
    outputs = {"name": from_wire(wire)}
    plan = Plan(outputs=outputs)

    seen = [
        plan,
        plan.output_changes,
        plan.patch(),
        shown(outputs),
        without_secrets(outputs),
        _fingerprints(outputs),
    ]

    assert PLANTED not in repr(seen)
    assert ("public" in repr(wire)) == ("public" in repr(without_secrets(outputs)))


def test_a_fingerprint_says_nothing_of_the_secret():
    one, other = ({"name": [from_wire(as_secret(value, True))]} for value in ("one-value", "other-value"))

    assert _fingerprints(one) == _fingerprints(other)


def test_in_a_url():
    url = (
        "postgres://" + f"admin:{PLANTED[::-1]}@db.example.com/state?sslmode=require&password={PLANTED[::-1]}"
    )

    assert redact(url) == "postgres://[secret]@db.example.com/state?sslmode=require&password=[secret]"


def test_through_a_whole_run_that_prints_it_and_fails(estate):
    program = """
        token = pulumi.Config().require_secret("token")
        token.apply(print)
        Thing("main", settings={"deep": [token]})
        export("nested", {"deep": [token]})
        export("pasted", "https://" + pulumi.Config().require("token") + ".example.com")
    """
    estate.add_scope("network", program)
    estate.add_scope("apps", 'import os\nraise ValueError(pulumi.Config().require("token"))')
    for step, secrets in (("network/dev", SECRETS_PROVIDER), ("apps/dev", "passphrase")):
        estate.create_stack(step, secrets)
        estate.pulumi(step, "config", "set", "--secret", "token", PLANTED)
    estate.push()

    runs = [
        estate.inv(line)
        for line in ("network.dev.deploy --detail", "diff --all --detail --report ../plan.md")
    ]
    runs += [estate.inv("--dry destroy --all --detail"), estate.inv("status --json")]

    assert [run.code for run in runs] == [0, 1, 0, 0]
    assert estate.cloud["network/dev/main"]["settings"] == {"deep": [PLANTED]}
    assert not runs[1].steps["network/dev"]["outputs"]["changed"]
    files = estate.snapshot(estate.cache, estate.root).values()
    texts = [run.text + json.dumps(run.report) for run in runs] + [(estate.base / "plan.md").read_text()]
    assert PLANTED not in "".join(texts)
    assert PLANTED.encode() not in b"".join(files)


@pytest.mark.parametrize("plaintext", [{"a": "hidden"}, "{hidden", None])
def test_a_secret_that_is_not_well_formed_stays_sealed(plaintext):
    wire = as_secret("", True) | {"plaintext": plaintext}

    assert from_wire(wire).sealed
