"""A stack transform, for what the relay can't reach: packaged components, and what transforms return."""

import threading
from collections.abc import Callable
from typing import Any

import grpc
from google.protobuf.empty_pb2 import Empty
from google.protobuf.unknown_fields import UnknownFieldSet
from google.protobuf.wrappers_pb2 import StringValue
from pulumi.runtime.proto import callback_pb2, resource_pb2

from pulumi_pipeline.pulumi_cli.operations.recording import local_name_of
from pulumi_pipeline.pulumi_cli.relay.monitor import SERVICE
from pulumi_pipeline.pulumi_cli.relay.proxy import same_status
from pulumi_pipeline.pulumi_cli.relay.server import Server, connect

# A transform's `import` option, which older SDKs lack: its number, and its tag as a string.
_IMPORT_FIELD, _IMPORT_TAG = 17, b"\x8a\x01"


class ImportIds(Server):
    """Gives each resource the import id that `find` has for it, once it has been registered."""

    def __init__(self, engine: str, find: Callable[[str], str | None]) -> None:
        self._engine = engine
        self._find = find
        self._is_registered = False
        self._one_at_a_time = threading.Lock()
        super().__init__()

    def register(self, *, once: bool = False) -> None:
        """Pulumi runs a resource's own transforms, and then the stack's in the order that they came."""
        with self._one_at_a_time:
            if not (once and self._is_registered):
                callback = callback_pb2.Callback(target=self.address, token="import-ids")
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
        with same_status(context):
            found = self._find(local_name_of(request.type, request.name, request.parent))
        response = resource_pb2.TransformResponse()
        options = request.options.SerializeToString()
        fields: Any = UnknownFieldSet(Empty.FromString(options))
        if found and all(field.field_number != _IMPORT_FIELD for field in fields):
            with_length = StringValue(value=found).SerializeToString()[1:]
            response.options.ParseFromString(options + _IMPORT_TAG + with_length)
        return callback_pb2.CallbackInvokeResponse(response=response.SerializeToString()).SerializeToString()
