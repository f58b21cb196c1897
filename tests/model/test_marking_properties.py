"""Each way of marking a secret, at any depth, in the run that declares it and in a later one."""

import json

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from pulumi.runtime.proto import provider_pb2, resource_pb2

from pulumi_pipeline.model import redaction
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.pulumi_cli.known_secrets import learn_resources
from pulumi_pipeline.pulumi_cli.operations.events import Events
from pulumi_pipeline.pulumi_cli.operations.secret_inputs import SecretInputs
from pulumi_pipeline.pulumi_cli.relay.monitor import SERVICE
from pulumi_pipeline.pulumi_cli.relay.secret_watch import watching_secrets
from pulumi_pipeline.pulumi_cli.state.export import Resource

PLANTED, PUBLIC = "90817263-planted", "public-value"
TYPE = "folder:index:Item"
URN = f"urn:pulumi:dev::app::{TYPE}::db"
SIGNATURE_FIELD = "4dabf18193072939515e22adb298388d"
SIGNATURE = {SIGNATURE_FIELD: "1b47061264138c4ac30d75fd1eb44270"}
SEALED = SIGNATURE | {"ciphertext": "[secret]"}
# The lists and objects around a value, outermost first.
DEPTHS = st.lists(st.sampled_from(["list", "object"]), max_size=3)
examples = settings(derandomize=True, database=None, deadline=None, max_examples=25)


@pytest.fixture(autouse=True)
def forget_secrets(monkeypatch):
    monkeypatch.setattr(redaction, "_known_secrets", {})


def inside(depth, value):
    for kind in reversed(depth):
        value = [value] if kind == "list" else {"part": value}
    return value


def secret(value):
    return SIGNATURE | {"value": value}


def secret_output(value):
    return {SIGNATURE_FIELD: "d0e6a833031e9bbcd3f4e8bde6ca49a4", "value": value, "secret": True}


def message(kind, field, values, **fields):
    made = kind(**fields)
    getattr(made, field).update(values)
    return made.SerializeToString()


def call(method, sent, answer=b"", inputs=None):
    watch = watching_secrets({}, inputs or SecretInputs())[f"{SERVICE}/{method}"]
    assert watch(sent, lambda forwarded: answer if forwarded == sent else None) == answer


def register(given, outputs=None, inputs=None, **options):
    sent = message(resource_pb2.RegisterResourceRequest, "object", given, type=TYPE, name="db", **options)
    answer = message(resource_pb2.RegisterResourceResponse, "object", outputs or {})
    call("RegisterResource", sent, answer, inputs)


def answered(method, kind, field):
    return lambda plain, marked: call(method, b"", message(kind, field, marked))


def sent(method, kind, field):
    return lambda plain, marked: call(method, message(kind, field, marked))


WAYS = {
    "an input": lambda plain, marked: register(marked),
    "an option": lambda plain, marked: register(plain, additionalSecretOutputs=["it"]),
    "a provider's output": lambda plain, marked: register({}, marked),
    "an export": sent("RegisterResourceOutputs", resource_pb2.RegisterResourceOutputsRequest, "outputs"),
    "a read": answered("ReadResource", resource_pb2.ReadResourceResponse, "properties"),
    "a function's argument": sent("Invoke", resource_pb2.ResourceInvokeRequest, "args"),
    "a function's result": answered("Invoke", provider_pb2.InvokeResponse, "return"),
    "a method's argument": sent("Call", resource_pb2.ResourceCallRequest, "args"),
    "a method's result": answered("Call", provider_pb2.CallResponse, "return"),
}


@pytest.mark.parametrize("way", WAYS)
@examples
@given(DEPTHS, DEPTHS, st.sampled_from([secret, secret_output]))
def test_in_the_run_that_declares_it(way, outer, inner, mark):
    redaction._known_secrets = {}
    value = inside(inner, PLANTED)

    WAYS[way](*({"it": inside(outer, each), "zone": PUBLIC} for each in (value, mark(value))))

    assert redact(f"{PLANTED} {PUBLIC}") == f"[secret] {PUBLIC}"


@examples
@given(DEPTHS, DEPTHS, st.sampled_from(["inputs", "outputs"]))
def test_in_a_second_run_with_the_old_value_in_the_state_and_a_new_one_in_the_program(outer, inner, side):
    redaction._known_secrets = {}
    old, new = (inside(inner, f"{PLANTED}-{age}") for age in ("old", "new"))
    stored = {"urn": URN, "type": TYPE, "inputs": {"it": inside(outer, old), "zone": PUBLIC}}
    stored[side] = {"it": inside(outer, SIGNATURE | {"plaintext": json.dumps(old)}), "zone": PUBLIC}
    inputs = SecretInputs()
    register({"it": inside(outer, new), "zone": PUBLIC}, inputs=inputs)

    inputs.learn_like_state(learn_resources([msgspec.json.decode(json.dumps(stored), type=Resource)]))

    assert redact(f"{PLANTED}-old {PLANTED}-new {PUBLIC}") == f"[secret] [secret] {PUBLIC}"


def planned(op, old, new, inputs=None):
    states = {"old": old, "new": new}
    step = {side: {"urn": URN, "custom": True, **state} for side, state in states.items() if state}
    event = {"resourcePreEvent": {"metadata": {"op": op, "urn": URN, "type": TYPE, **step}}}
    events = Events(print, print, preview=True, prepare=(inputs or SecretInputs()).mark)
    events.feed([json.dumps(event).encode()])
    return events.plan()


@examples
@given(DEPTHS, DEPTHS, st.sampled_from(["update", "delete"]))
def test_an_input_too_short_to_mask_as_text_whose_output_is_a_secret(outer, inner, op):
    old, new = (
        {"inputs": {"it": inside(outer + inner, pin), "zone": PUBLIC + pin[0]}} for pin in ("1x!", "2x!")
    )
    old["outputs"] = {"it": inside(outer, SEALED)}

    plan = planned(op, old, new if op == "update" else None)

    assert "x!" not in repr(plan)
    assert f"{PUBLIC}1" in repr(plan.resources)


def test_an_input_that_the_provider_marks_as_it_checks_it():
    inputs = SecretInputs()
    register({"it": PLANTED}, inputs=inputs)

    planned("create", None, {"inputs": {"it": SEALED}}, inputs)

    assert redact(PLANTED) == "[secret]"


def test_the_public_parts_of_an_input_whose_whole_output_is_a_secret():
    register({"env": [PUBLIC, secret(PLANTED)]}, {"env": secret([PUBLIC, PLANTED])})
    state = {"inputs": {"env": [PUBLIC, SEALED]}, "outputs": {"env": SEALED}}

    assert redact(f"{PLANTED} {PUBLIC}") == f"[secret] {PUBLIC}"
    assert PUBLIC in repr(planned("delete", state, None).resources)
