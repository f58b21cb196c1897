"""The SDK's generated modules, loaded by themselves: `import pulumi` would double the time to start."""

import importlib
import importlib.util
import os
import sys
from types import ModuleType

import grpc
from google.protobuf import json_format


def generated(name):
    if "pulumi" in sys.modules:  # As in a fork server.
        return importlib.import_module(f"pulumi.runtime.proto.{name}_pb2")
    if "generated" not in sys.modules:
        (sdk,) = importlib.util.find_spec("pulumi").submodule_search_locations
        sys.modules["generated"] = package = ModuleType("generated")
        package.__path__ = [os.path.join(sdk, "runtime", "proto")]
    return importlib.import_module(f"generated.{name}_pb2")


def register(monitor, **request):
    """Registers a resource with the engine, as a packaged component does, and gives its URN."""
    messages = generated("resource")
    sent = json_format.ParseDict(request, messages.RegisterResourceRequest()).SerializeToString()
    with grpc.insecure_channel(monitor, [("grpc.enable_http_proxy", 0)]) as channel:
        answer = channel.unary_unary("/pulumirpc.ResourceMonitor/RegisterResource")(sent)
    return messages.RegisterResourceResponse.FromString(answer).urn
