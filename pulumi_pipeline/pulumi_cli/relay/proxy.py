"""A gRPC proxy on loopback that passes calls on as bytes, so it needn't know a release's messages."""

import threading
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

import grpc

from pulumi_pipeline.pulumi_cli.relay.server import MOST_CALLS, Server, connect

Forward = Callable[[bytes], bytes]
Interceptor = Callable[[bytes, Forward], bytes]

# These have one request and one answer. Passing them on as streams would take a second thread for each.
_UNARY = ("/RegisterResource", "/RegisterResourceOutputs", "/ReadResource", "/Invoke")


class Rejected(Exception):
    """Raised by an interceptor to fail the call with this text."""


class Proxy(Server):
    """Listens on `port`, and passes each call on to `target` through its method's interceptor, if any."""

    def __init__(self, target: str, interceptors: Mapping[str, Interceptor]) -> None:
        self._interceptors = interceptors
        self._channel: Any = connect(target)
        # One for each method. A queue of registrations must not block a lookup that a transform waits for.
        self._pools: dict[str, ThreadPoolExecutor] = defaultdict(lambda: ThreadPoolExecutor(MOST_CALLS))
        super().__init__()

    def close(self) -> None:
        super().close()
        self._channel.close()
        for pool in self._pools.values():
            pool.shutdown(wait=False)

    def service(self, details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any]":
        method = details.method
        metadata: Any = forwarded_headers(details.invocation_metadata)

        def unary(request: bytes, context: grpc.ServicerContext) -> bytes:
            def forward(sent: bytes) -> bytes:
                call = self._channel.unary_unary(method).future(sent, metadata=metadata)
                context.add_callback(call.cancel)
                # `result` alone would wake this thread ten times a second.
                has_ended = threading.Event()
                call.add_done_callback(lambda _: has_ended.set())
                has_ended.wait()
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
            vars(unary)["experimental_thread_pool"] = self._pools[method]
            return grpc.unary_unary_rpc_method_handler(unary)
        return grpc.stream_stream_rpc_method_handler(streaming)


def forwarded_headers(received: Iterable[Any]) -> list[tuple[str, str | bytes]]:
    """Return a call's headers as they are to be sent on.

    gRPC sends its own `user-agent`. Pulumi reads that header to correct the aliases of Node.js SDKs 3.50 to
    3.71, and takes `pulumi-runtime` in its place.
    """
    headers = [(name, value) for name, value in received]
    by_name = dict(headers)
    if by_name.get("user-agent", "").startswith("grpc-node-js/") and "pulumi-runtime" not in by_name:
        headers.append(("pulumi-runtime", "nodejs"))
    return [(name, value) for name, value in headers if name != "user-agent"]


@contextmanager
def same_status(context: grpc.ServicerContext) -> Iterator[None]:
    """End the incoming call with the status of any call that fails in this block.

    The status must be kept, because callers detect features by UNIMPLEMENTED. `Rejected` ends the call too.
    """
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
