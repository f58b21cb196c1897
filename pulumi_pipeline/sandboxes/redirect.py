"""Changes which stack a StackReference reads, for a sandbox's copy."""

from pulumi.runtime.proto import resource_pb2

from pulumi_pipeline.model.sandbox import Copy
from pulumi_pipeline.model.values import UNKNOWN
from pulumi_pipeline.pulumi_cli.event_types import REFERENCE_TYPE
from pulumi_pipeline.pulumi_cli.relay.proxy import Forward, Interceptor


def redirected(read: Interceptor, copy: Copy) -> Interceptor:
    """Wrap the interceptor of reads, so that a StackReference reads the stack that `copy` chooses.

    The reference keeps its URN. Its id in the state is the stack that it really read.
    """

    def intercept(sent: bytes, forward: Forward) -> bytes:
        request = resource_pb2.ReadResourceRequest.FromString(sent)
        if request.type == REFERENCE_TYPE and request.id != UNKNOWN:
            request.id = request.properties["name"] = copy.redirect(request.id)
        return read(request.SerializeToString(), forward)

    return intercept
