"""Serves the provider over gRPC, and prints its port, as Pulumi expects of a plugin."""

import importlib
import importlib.util
import os
import signal
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from types import ModuleType

import grpc
from google.protobuf import json_format, message_factory

from .provider import Provider
from .store import Refused


def _service():
    """Loads the SDK's one generated module: `import pulumi` would double the time to start."""
    (sdk,) = importlib.util.find_spec("pulumi").submodule_search_locations
    sys.modules["generated"] = package = ModuleType("generated")
    package.__path__ = [os.path.join(sdk, "runtime", "proto")]
    return importlib.import_module("generated.provider_pb2").DESCRIPTOR.services_by_name["ResourceProvider"]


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
    provider, service, engine = Provider(), _service(), os.getppid()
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
