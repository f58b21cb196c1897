"""Serves the mocks over gRPC, and calls a program's transforms back."""

from collections.abc import Callable, Mapping
from typing import Any, TypeAlias

import grpc
from google.protobuf.message_factory import GetMessageClass
from pulumi.runtime.proto import callback_pb2, engine_pb2, resource_pb2

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.pulumi_cli.relay.server import Server, connect

Handler: TypeAlias = Callable[[Any, Any], None]
"""Takes a request, and fills in the response."""

_METHODS = {
    f"/{service.full_name}/{method.name}": method
    for module in (resource_pb2, engine_pb2)
    for service in module.DESCRIPTOR.services_by_name.values()
    for method in service.methods
}


class MockServer(Server):
    """Serves the mocks over gRPC. A call with no handler succeeds, and one that fails adds to `problems`."""

    def __init__(self, handlers: Mapping[str, Handler]) -> None:
        self.problems: list[str] = []
        self._handlers = handlers
        super().__init__()

    def service(self, details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any] | None":
        if (method := _METHODS.get(details.method)) is None:
            return None

        def respond(request: Any, context: grpc.ServicerContext) -> bytes:
            response = GetMessageClass(method.output_type)()
            try:
                if handler := self._handlers.get(method.name):
                    handler(request, response)
            except Exception as error:
                cause = "" if isinstance(error, PipelineError) else f"{method.name}: {type(error).__name__}: "
                self.problems.append(f"{cause}{error}")
                context.abort(grpc.StatusCode.UNKNOWN, "The mocks have no answer.")
            return response.SerializeToString()

        return grpc.unary_unary_rpc_method_handler(respond, GetMessageClass(method.input_type).FromString)


def call_back(callback: Any, request: Any) -> bytes:
    """Run a function that the program registered, in the program."""
    call = callback_pb2.CallbackInvokeRequest(token=callback.token, request=request.SerializeToString())
    with connect(callback.target) as channel:
        invoke: Any = channel.unary_unary("/pulumirpc.Callbacks/Invoke")
        try:
            return callback_pb2.CallbackInvokeResponse.FromString(invoke(call.SerializeToString())).response
        except grpc.RpcError as error:
            raise PipelineError(f"A transform failed: {error.details()}", "Fix the transform.") from None
