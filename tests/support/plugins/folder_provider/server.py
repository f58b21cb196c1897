"""Serves the provider over gRPC, and prints its port, as Pulumi expects of a plugin."""

import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor

import grpc
from google.protobuf import json_format, message_factory

from .protos import generated
from .provider import Provider
from .store import Refused


def _handler(method, answer):
    request_type, response_type = map(
        message_factory.GetMessageClass, (method.input_type, method.output_type)
    )

    def handle(request, context):
        try:
            return json_format.ParseDict(answer(json_format.MessageToDict(request)), response_type())
        except Refused as refusal:
            context.abort(grpc.StatusCode.UNKNOWN, str(refusal))

    return grpc.unary_unary_rpc_method_handler(
        handle, request_type.FromString, response_type.SerializeToString
    )


def serve():
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    provider, service, engine = (
        Provider(),
        generated("provider").DESCRIPTOR.services_by_name["ResourceProvider"],
        os.getppid(),
    )
    handlers = {
        method.name: _handler(method, getattr(provider, method.name))
        for method in service.methods
        if hasattr(provider, method.name)
    }
    server = grpc.server(
        ThreadPoolExecutor(64),
        [grpc.method_handlers_generic_handler(service.full_name, handlers)],
        options=[("grpc.max_receive_message_length", -1), ("grpc.so_reuseport", 0)],
    )
    port = server.add_insecure_port("127.0.0.1:0")
    server.start()
    print(port, flush=True)
    # Like a real provider, it ends when the engine has gone.
    while os.getppid() == engine:
        time.sleep(0.2)
    os._exit(1)
