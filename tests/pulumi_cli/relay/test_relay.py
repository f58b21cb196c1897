"""What the relay answers to a program's StackReference, on plain values."""

import pytest
from google.protobuf.json_format import MessageToDict
from pulumi.runtime.proto import resource_pb2

from pulumi_pipeline.model.plan import OutputPatch
from pulumi_pipeline.model.values import UNKNOWN
from pulumi_pipeline.pulumi_cli.relay.monitor import Monitor


@pytest.mark.parametrize(
    ("runtime", "unknown"),
    [("nodejs", {"vpc_id": UNKNOWN, "ids": ["a", UNKNOWN]}), ("go", {}), ("yaml", {UNKNOWN: UNKNOWN})],
)
def test_an_unknown_output_arrives_in_the_form_that_the_sdk_takes_for_one(runtime, unknown):
    patch = OutputPatch({"vpc_id": UNKNOWN, "ids": ["a", UNKNOWN], "cidr": "new"}, removed=("gone",))
    read = Monitor(lambda name: patch, runtime).interceptors()["/pulumirpc.ResourceMonitor/ReadResource"]
    request = resource_pb2.ReadResourceRequest(
        id="organization/network/dev", type="pulumi:pulumi:StackReference"
    )
    deployed = resource_pb2.ReadResourceResponse()
    deployed.properties.update({"outputs": {"vpc_id": "old", "cidr": "old", "kept": "same", "gone": "old"}})

    answer = read(request.SerializeToString(), lambda sent: deployed.SerializeToString())

    outputs = MessageToDict(resource_pb2.ReadResourceResponse.FromString(answer).properties)["outputs"]
    assert outputs == {"cidr": "new", "kept": "same", **unknown}
