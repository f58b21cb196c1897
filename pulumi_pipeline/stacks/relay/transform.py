"""Reaches the resources of packaged components, which don't pass the relay, with a stack transform."""

from collections.abc import Callable
from typing import Any, Self

import grpc
from pulumi.runtime.proto import callback_pb2, resource_pb2

from pulumi_pipeline.stacks.recording import local_name_of
from pulumi_pipeline.stacks.relay.monitor import SERVICE
from pulumi_pipeline.stacks.relay.proxy import same_status
from pulumi_pipeline.stacks.relay.server import Server, connect


class ImportIds(Server):
    """Gives each resource the import id that `find` has for it."""

    def __init__(self, engine: str, find: Callable[[str], str | None]) -> None:
        self._engine = engine
        self._find = find
        super().__init__()

    def __enter__(self) -> Self:
        callback = callback_pb2.Callback(target=self.address, token="import-ids")
        with connect(self._engine) as channel:
            register: Any = channel.unary_unary(f"{SERVICE}/RegisterStackTransform")
            register(callback.SerializeToString())
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def service(self, details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any]":
        return grpc.unary_unary_rpc_method_handler(self._transform)

    def _transform(self, sent: bytes, context: grpc.ServicerContext) -> bytes:
        request = resource_pb2.TransformRequest.FromString(
            callback_pb2.CallbackInvokeRequest.FromString(sent).request
        )
        with same_status(context):
            found = self._find(local_name_of(request.type, request.name, request.parent))
        response = resource_pb2.TransformResponse()
        if found and not getattr(request.options, "import"):
            response.options.CopyFrom(request.options)
            setattr(response.options, "import", found)
        return callback_pb2.CallbackInvokeResponse(response=response.SerializeToString()).SerializeToString()
