"""A stack transform that adds the guards where the relay can't.

A packaged component registers its resources past the relay, and a program's own transform may drop options.
"""

import threading
from collections.abc import Callable
from typing import Any

import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from google.protobuf.wrappers_pb2 import StringValue
from pulumi.runtime.proto import callback_pb2, resource_pb2

from pulumi_pipeline.pulumi_cli.relay.guards import Guard
from pulumi_pipeline.pulumi_cli.relay.monitor import SERVICE
from pulumi_pipeline.pulumi_cli.relay.proxy import same_status
from pulumi_pipeline.pulumi_cli.relay.server import Server, connect

# The field number of a transform's `import` option, which older SDKs lack, and its tag on the wire.
_IMPORT_FIELD, _IMPORT_TAG = 17, b"\x8a\x01"


class GuardTransform(Server):
    """Serves the transform to Pulumi, and adds to each resource the guard that `guard_for` returns.

    `guard_for` gets the `TransformRequest`, and whether the resource has an import id already.
    """

    def __init__(self, engine: str, guard_for: Callable[[Any, bool], Guard]) -> None:
        self._engine = engine
        self._guard_for = guard_for
        self._is_registered = False
        self._one_at_a_time = threading.Lock()
        super().__init__()

    def register(self, *, once: bool = False) -> None:
        """Register the transform with Pulumi, after all that are registered so far.

        Pulumi runs a resource's own transforms, and then the stack's in order. With `once`, do nothing if it
        has been registered before.
        """
        with self._one_at_a_time:
            if not (once and self._is_registered):
                callback = callback_pb2.Callback(target=self.address, token="guards")
                with connect(self._engine) as channel:
                    call: Any = channel.unary_unary(f"{SERVICE}/RegisterStackTransform")
                    call(callback.SerializeToString())
                self._is_registered = True

    def service(self, details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any]":
        return grpc.unary_unary_rpc_method_handler(self._transform)

    def _transform(self, sent: bytes, context: grpc.ServicerContext) -> bytes:
        request = resource_pb2.TransformRequest.FromString(
            callback_pb2.CallbackInvokeRequest.FromString(sent).request
        )
        options = request.options.SerializeToString()
        fields: Any = UnknownFieldSet(Empty.FromString(options))
        with same_status(context):
            guard = self._guard_for(request, any(field.field_number == _IMPORT_FIELD for field in fields))
        if guard.import_id:
            options += _IMPORT_TAG + StringValue(value=guard.import_id).SerializeToString()[1:]
        response = resource_pb2.TransformResponse()
        if guard.creates_first:
            response.options.ParseFromString(options)
            response.options.delete_before_replace = False
        return callback_pb2.CallbackInvokeResponse(response=response.SerializeToString()).SerializeToString()
