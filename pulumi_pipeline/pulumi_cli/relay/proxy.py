"""A gRPC proxy on loopback that passes calls on as bytes, so it needn't know a release's messages."""

from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

import grpc

from pulumi_pipeline.pulumi_cli.relay.server import Server, connect

Forward = Callable[[bytes], bytes]
Interceptor = Callable[[bytes, Forward], bytes]

# One request and one answer, so these need no second thread each.
_UNARY = ("/RegisterResource", "/RegisterResourceOutputs", "/ReadResource", "/Invoke")


class Rejected(Exception):
    """An interceptor fails the call, with this text."""


class Proxy(Server):
    """Serves on `port` what `target` serves. An interceptor, by full method name, may change a call."""

    def __init__(self, target: str, interceptors: Mapping[str, Interceptor]) -> None:
        self._interceptors = interceptors
        self._channel: Any = connect(target)
        super().__init__()

    def close(self) -> None:
        super().close()
        self._channel.close()

    def service(self, details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any]":
        method = details.method
        metadata: Any = [pair for pair in details.invocation_metadata if pair[0] != "user-agent"]

        def unary(request: bytes, context: grpc.ServicerContext) -> bytes:
            def forward(sent: bytes) -> bytes:
                call = self._channel.unary_unary(method).future(sent, metadata=metadata)
                context.add_callback(call.cancel)
                return bytes(call.result())

            with same_status(context):
                intercept = self._interceptors.get(method)
                return intercept(request, forward) if intercept else forward(request)

        def streaming(requests: Iterator[bytes], context: grpc.ServicerContext) -> Iterator[bytes]:
            call = self._channel.stream_stream(method)(requests, metadata=metadata)
            context.add_callback(call.cancel)
            with same_status(context):
                yield from call

        if method in self._interceptors or method.endswith(_UNARY):
            return grpc.unary_unary_rpc_method_handler(unary)
        return grpc.stream_stream_rpc_method_handler(streaming)


@contextmanager
def same_status(context: grpc.ServicerContext) -> Iterator[None]:
    """Callers act on the status: UNIMPLEMENTED is how they learn what a release can do."""
    try:
        yield
    except grpc.RpcError as error:
        failure: Any = error
        context.set_trailing_metadata(tuple(failure.trailing_metadata() or ()))
        context.abort(failure.code(), failure.details() or "")
    except Rejected as rejection:
        context.abort(grpc.StatusCode.FAILED_PRECONDITION, str(rejection))
    except grpc.FutureCancelledError:
        context.abort(grpc.StatusCode.CANCELLED, "cancelled")
