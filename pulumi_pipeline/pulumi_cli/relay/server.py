"""A gRPC server on loopback, and a channel to one. The relay and the goldens' mocks are built on them."""

from concurrent.futures import ThreadPoolExecutor

import grpc

_OPTIONS = [
    ("grpc.max_receive_message_length", -1),
    ("grpc.max_send_message_length", -1),
    ("grpc.max_metadata_size", 1 << 24),
    ("grpc.enable_http_proxy", 0),
    ("grpc.so_reuseport", 0),
]
# A program may send all its registrations at once. By default gRPC cancels calls once about 1,000 wait to be
# taken up, or one has waited for 30 s.
_NO_LIMIT = 2**31 - 1
_QUEUE_OPTIONS = [
    ("grpc.server.max_pending_requests", _NO_LIMIT),
    ("grpc.server.max_pending_requests_hard_limit", _NO_LIMIT),
    ("grpc.server_max_unrequested_time_in_server", _NO_LIMIT),
]
# A call has a thread until it is answered, and the rest queue. Many more threads than this spend their time
# contending for the interpreter.
MOST_CALLS = 128


def connect(address: str) -> grpc.Channel:
    return grpc.insecure_channel(address, _OPTIONS)


class Server(grpc.GenericRpcHandler):
    """Listens until it is closed. A subclass's `service` gives the handler of each call."""

    def __init__(self) -> None:
        self._pool = ThreadPoolExecutor(MOST_CALLS)
        self._server = grpc.server(self._pool, [self], options=[*_OPTIONS, *_QUEUE_OPTIONS])
        self.port = self._server.add_insecure_port("127.0.0.1:0")
        self.address = f"127.0.0.1:{self.port}"
        self._server.start()

    def close(self) -> None:
        self._server.stop(None).wait()
        self._pool.shutdown(wait=False)
