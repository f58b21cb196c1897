"""Runs a program through its language host, against a resource monitor that is not Pulumi's.

A script. Its arguments are the host, the program's entry point, its `runtime.options` as JSON, and
PULUMI_HOME. The rest comes in the variables by which Pulumi starts a Go program.
"""

import json
import os
import subprocess
import sys
from contextlib import closing
from typing import Any

import grpc
from pulumi.runtime.proto import language_pb2
from pulumi.runtime.proto.codegen import loader_pb2

from pulumi_pipeline.stacks.relay.server import Server, connect


class SchemaLoader(Server):
    """YAML programs have no SDK, so their host asks for each provider's schema."""

    def __init__(self, home: str) -> None:
        self._env = os.environ | {
            "PULUMI_HOME": home,
            "PULUMI_SKIP_UPDATE_CHECK": "true",
            "PULUMI_DISABLE_AUTOMATIC_PLUGIN_ACQUISITION": "true",
        }
        super().__init__()

    def service(self, details: grpc.HandlerCallDetails) -> "grpc.RpcMethodHandler[Any, Any] | None":
        if details.method != "/codegen.Loader/GetSchema":
            return None
        return grpc.unary_unary_rpc_method_handler(self._schema, loader_pb2.GetSchemaRequest.FromString)

    def _schema(self, request: Any, context: grpc.ServicerContext) -> bytes:
        if request.HasField("parameterization"):
            context.abort(grpc.StatusCode.UNKNOWN, "A parameterized package can't be loaded under mocks.")
        package = f"{request.package}@{request.version}" if request.version else request.package
        command = ["pulumi", "package", "get-schema", package, "--non-interactive"]
        done = subprocess.run(command, env=self._env, capture_output=True)
        if done.returncode:
            context.abort(grpc.StatusCode.UNKNOWN, done.stderr.decode(errors="replace"))
        return loader_pb2.GetSchemaResponse(schema=done.stdout).SerializeToString()


def main(host: str, entry: str, options: str, home: str) -> str | int:
    """The exit status, or an error to exit with."""
    env = os.environ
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
    process: Any = subprocess.Popen([host, env["PULUMI_ENGINE"]], stdout=subprocess.PIPE, bufsize=0)
    try:
        port = process.stdout.readline().strip()
        if not port.isdigit():
            return f"{os.path.basename(host)} did not start."
        subprocess.Popen(["cat"], stdin=process.stdout)  # The rest is the program's own output.
        with closing(SchemaLoader(home)) as loader, connect(f"127.0.0.1:{int(port)}") as channel:
            request.loader_target = loader.address
            run: Any = channel.unary_unary("/pulumirpc.LanguageRuntime/Run")
            response = language_pb2.RunResponse.FromString(run(request.SerializeToString()))
        return response.error or int(response.bail)
    except grpc.RpcError as error:
        return str(error.details())
    finally:
        process.kill()


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
