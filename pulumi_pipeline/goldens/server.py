"""Serves a monitor over gRPC on a private socket, and calls a program's transforms back."""

import tempfile
from collections.abc import Callable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any, TypeAlias

import grpc
from google.protobuf.message_factory import GetMessageClass
from pulumi.runtime.proto import callback_pb2, resource_pb2

from pulumi_pipeline.model.errors import PipelineError

Handler: TypeAlias = Callable[[Any, Any], None]
"""Takes a request, and fills in the response."""

_OPTIONS = [("grpc.max_receive_message_length", -1), ("grpc.enable_http_proxy", 0)]
# A transform that makes a lookup needs a thread on each side, while the registrations that wait for it
# hold theirs. Python's default, four more than the cores, would soon leave none.
CALLS_AT_ONCE = 256
# A socket's whole path must fit in about 100 bytes.
_LONGEST_TEMP = 72


@contextmanager
def serve(handlers: Mapping[str, Handler], problems: list[str]) -> Iterator[str]:
    """Yield the monitor's address. A call with no handler succeeds; one that fails adds to `problems`."""
    service = resource_pb2.DESCRIPTOR.services_by_name["ResourceMonitor"]
    methods = {
        method.name: _method(method, handlers.get(method.name), problems) for method in service.methods
    }
    temp = None if len(tempfile.gettempdirb()) <= _LONGEST_TEMP else "/tmp"
    with (
        tempfile.TemporaryDirectory(prefix="goldens", dir=temp) as folder,
        ThreadPoolExecutor(2 * CALLS_AT_ONCE) as threads,
    ):
        server = grpc.server(
            threads, [grpc.method_handlers_generic_handler(service.full_name, methods)], options=_OPTIONS
        )
        address = f"unix:{folder}/monitor"
        server.add_insecure_port(address)
        server.start()
        try:
            yield address
        finally:
            server.stop(None).wait()


def _method(method: Any, handler: Handler | None, problems: list[str]) -> "grpc.RpcMethodHandler[Any, Any]":
    def respond(request: Any, context: grpc.ServicerContext) -> bytes:
        response = GetMessageClass(method.output_type)()
        try:
            if handler:
                handler(request, response)
        except Exception as error:
            known = isinstance(error, PipelineError)
            problems.append(str(error) if known else f"{method.name} failed: {type(error).__name__}: {error}")
            context.abort(grpc.StatusCode.UNKNOWN, "The mocks have no answer.")
        return response.SerializeToString()

    return grpc.unary_unary_rpc_method_handler(respond, GetMessageClass(method.input_type).FromString)


def call_back(callback: Any, request: Any) -> bytes:
    """Run a function that the program registered, in the program."""
    call = callback_pb2.CallbackInvokeRequest(token=callback.token, request=request.SerializeToString())
    with grpc.insecure_channel(callback.target, _OPTIONS) as channel:
        invoke: grpc.UnaryUnaryMultiCallable[bytes, bytes] = channel.unary_unary(
            "/pulumirpc.Callbacks/Invoke"
        )
        try:
            return callback_pb2.CallbackInvokeResponse.FromString(invoke(call.SerializeToString())).response
        except grpc.RpcError as error:
            raise PipelineError(f"A transform failed: {error.details()}", "Mend the transform.") from None
