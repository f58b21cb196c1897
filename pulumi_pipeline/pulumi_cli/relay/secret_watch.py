"""Learns every secret that passes between a program and Pulumi, before the other side can quote it."""

from collections.abc import Mapping
from functools import partial
from typing import Any

from pulumi.runtime.proto import provider_pb2, resource_pb2

from pulumi_pipeline.model.values import Secret, Values, from_wire, may_hold_secret, remember_resource_secrets
from pulumi_pipeline.pulumi_cli.operations.recording import local_name_of
from pulumi_pipeline.pulumi_cli.operations.secret_inputs import SecretInputs
from pulumi_pipeline.pulumi_cli.relay.monitor import SERVICE
from pulumi_pipeline.pulumi_cli.relay.proxy import Forward, Interceptor
from pulumi_pipeline.pulumi_cli.relay.structs import from_struct

# A message's class, and its field that holds property values.
_Carrier = tuple[Any, str]
_REGISTRATION: _Carrier = (resource_pb2.RegisterResourceRequest, "object")
# For each method, its request and its answer.
_CARRIERS: dict[str, tuple[_Carrier, _Carrier | None]] = {
    "RegisterResource": (_REGISTRATION, (resource_pb2.RegisterResourceResponse, "object")),
    "RegisterResourceOutputs": ((resource_pb2.RegisterResourceOutputsRequest, "outputs"), None),
    "ReadResource": (
        (resource_pb2.ReadResourceRequest, "properties"),
        (resource_pb2.ReadResourceResponse, "properties"),
    ),
    "Invoke": ((resource_pb2.ResourceInvokeRequest, "args"), (provider_pb2.InvokeResponse, "return")),
    "Call": ((resource_pb2.ResourceCallRequest, "args"), (provider_pb2.CallResponse, "return")),
}


def watching_secrets(interceptors: Mapping[str, Interceptor], inputs: SecretInputs) -> dict[str, Interceptor]:
    """Return the resource monitor's interceptors, with a watch around each call that can carry a secret."""
    watched = dict(interceptors)
    for name, (request, answer) in _CARRIERS.items():
        method = f"{SERVICE}/{name}"
        watched[method] = partial(_watch, request, answer, inputs, interceptors.get(method))
    return watched


def _watch(
    request: _Carrier,
    answer: _Carrier | None,
    inputs: SecretInputs,
    inner: Interceptor | None,
    sent: bytes,
    forward: Forward,
) -> bytes:
    """Learn the secrets in a request, pass it on through `inner`, and learn those in its answer."""
    given = partial(_values_in, request, sent)
    if request is _REGISTRATION:
        asked = resource_pb2.RegisterResourceRequest.FromString(sent)
        key = local_name_of(asked.type, asked.name, asked.parent)
        inputs.declare(key, given, tuple(asked.additionalSecretOutputs))
    if may_hold_secret(sent):
        remember_resource_secrets(given(), {})
    received = inner(sent, forward) if inner else forward(sent)
    if answer and may_hold_secret(received):
        remember_resource_secrets(given(), _values_in(answer, received))
    return received


def _values_in(carrier: _Carrier, message: bytes) -> Values:
    """Decode the property values of a message, without learning their secrets."""
    kind, field = carrier
    values = from_wire(from_struct(getattr(kind.FromString(message), field)), Secret)
    return values if isinstance(values, dict) else {"": values}
