"""Runs a program through its language host, against a resource monitor that is not Pulumi's.

A script. Its arguments are the host, the program's entry point, its `runtime.options` as JSON, and
Pulumi's home folder. The rest comes in the variables by which Pulumi starts a Go program.
"""

import json
import os
import re
import shutil
import subprocess
import sys
from collections.abc import Iterator
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

import grpc
from pulumi.runtime.proto import language_pb2, provider_pb2
from pulumi.runtime.proto.codegen import loader_pb2
from pulumi.runtime.proto.language_pb2_grpc import LanguageRuntimeStub
from pulumi.runtime.proto.provider_pb2_grpc import ResourceProviderStub

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.pulumi_cli.event_types import REFERENCE_TYPE
from pulumi_pipeline.pulumi_cli.relay.server import Server, connect

_TEXT, _ANY = {"type": "string"}, {"$ref": "pulumi.json#/Any"}
# The resources that are built into the engine, which no plugin describes.
_BUILT_IN = {
    REFERENCE_TYPE: {
        "inputProperties": {"name": _TEXT},
        "properties": {
            "name": _TEXT,
            "outputs": {"type": "object", "additionalProperties": _ANY},
            "secretOutputNames": {"type": "array", "items": _TEXT},
        },
    },
    "pulumi:index:Stash": {"inputProperties": {"input": _ANY}, "properties": {"input": _ANY, "output": _ANY}},
}


@contextmanager
def _started(plugin: str, engine: str) -> Iterator[grpc.Channel]:
    process: Any = subprocess.Popen([plugin, engine], stdout=subprocess.PIPE, bufsize=0)
    try:
        if not (port := process.stdout.readline().strip()).isdigit():
            raise PipelineError(f"{os.path.basename(plugin)} did not start.")
        subprocess.Popen(["cat"], stdin=process.stdout)  # The rest is the program's own output.
        with connect(f"127.0.0.1:{int(port)}") as channel:
            yield channel
    except grpc.RpcError as error:
        raise PipelineError(str(error.details())) from None
    finally:
        process.kill()


class SchemaLoader(Server):
    """Serves providers' schemas to the YAML host, whose programs have no SDK.

    The installed plugin is asked. `pulumi package get-schema` would look for a newer one on the network.
    """

    def __init__(self, home: str, engine: str) -> None:
        self._plugins = Path(home, "plugins")
        self._engine = engine
        super().__init__()

    def service(self, details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any] | None":
        if details.method != "/codegen.Loader/GetSchema":
            return None
        return grpc.unary_unary_rpc_method_handler(self._answer, loader_pb2.GetSchemaRequest.FromString)

    def _answer(self, request: Any, context: grpc.ServicerContext) -> bytes:
        try:
            return loader_pb2.GetSchemaResponse(schema=self._schema(request).encode()).SerializeToString()
        except PipelineError as error:
            context.abort(grpc.StatusCode.UNKNOWN, error.message)

    def _schema(self, request: Any) -> str:
        if request.package == "pulumi":
            return json.dumps({"name": "pulumi", "version": "3.0.0", "resources": _BUILT_IN})
        if any(field.name == "parameterization" for field, _ in request.ListFields()):
            raise PipelineError("A parameterized package can't be loaded under mocks.")
        with _started(self._find(request.package, request.version), self._engine) as channel:
            return str(ResourceProviderStub(channel).GetSchema(provider_pb2.GetSchemaRequest()).schema)

    def _find(self, package: str, version: str) -> str:
        """Find a provider's plugin as Pulumi does: on PATH, else in that version, else the newest."""
        name = f"pulumi-resource-{package}"
        installed = self._plugins.glob(f"resource-{package}-v{version or '*'}/{name}")
        by_version = sorted(installed, key=lambda file: [*map(int, re.findall(r"\d+", file.parent.name))])
        if found := shutil.which(name) or (str(by_version[-1]) if by_version else None):
            return found
        raise PipelineError(f"no resource plugin {name} {version}".strip())


def main(host: str, entry: str, options: str, home: str) -> str | int:
    """Run the program, and return its exit status or an error to exit with."""
    env, engine = os.environ, os.environ["PULUMI_ENGINE"]
    request = language_pb2.RunRequest(
        organization=env["PULUMI_ORGANIZATION"],
        project=env["PULUMI_PROJECT"],
        stack=env["PULUMI_STACK"],
        pwd=os.getcwd(),
        program=entry,
        config=json.loads(env["PULUMI_CONFIG"]),
        configSecretKeys=json.loads(env["PULUMI_CONFIG_SECRET_KEYS"]),
        parallel=256,
        monitor_address=env["PULUMI_MONITOR"],
        info=language_pb2.ProgramInfo(
            root_directory=env["PULUMI_ROOT_DIRECTORY"], program_directory=os.getcwd(), entry_point=entry
        ),
    )
    request.info.options.update(json.loads(options))
    try:
        with closing(SchemaLoader(home, engine)) as loader, _started(host, engine) as channel:
            request.loader_target = loader.address
            response: Any = LanguageRuntimeStub(channel).Run(request)
    except PipelineError as error:
        return error.message
    return str(response.error) or int(response.bail)


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
