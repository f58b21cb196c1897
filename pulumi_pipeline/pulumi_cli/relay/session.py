"""Sets up the relay for one operation.

Pulumi takes its language host from PATH. Our stand-in there has Pulumi talk to the real host through a proxy.
That proxy gives the program the address of a second proxy in place of the resource monitor's. It also answers
from memory when Pulumi asks again which plugins the program needs.
"""

import os
import re
import shlex
import shutil
import socket
import sys
import tempfile
import threading
from collections.abc import Mapping
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path

from pulumi.runtime.proto import language_pb2

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.operations.operate import StepEnvironment
from pulumi_pipeline.pulumi_cli.program.interpreter import program_environment
from pulumi_pipeline.pulumi_cli.program.required_plugins import METHODS, RUNTIMES
from pulumi_pipeline.pulumi_cli.relay.monitor import SERVICE, Monitor
from pulumi_pipeline.pulumi_cli.relay.proxy import Forward, Interceptor, Proxy
from pulumi_pipeline.pulumi_cli.relay.secret_watch import watching_secrets
from pulumi_pipeline.sandboxes.redirect import redirected
from pulumi_pipeline.system.debug_log import ignoring

_HOST = "/pulumirpc.LanguageRuntime"
_NO_AMBIENT = "PULUMI_IGNORE_AMBIENT_PLUGINS"
_PLUGIN = re.compile("pulumi-(analyzer|converter|language|resource|tool)-")
# Pulumi takes these from beside itself, whatever it ignores.
_BUNDLED = re.compile("pulumi-(language-|resource-pulumi-|analyzer-policy)")


def _why_kept_out(env: Mapping[str, str]) -> str | None:
    """Say why the relay can't be used, or return None if it can.

    Pulumi may be told to ignore the plugins on PATH. The relay must turn that setting off, which is harmless
    only if PATH has no other plugin.
    """
    if env.get(_NO_AMBIENT, "").lower() not in ("1", "true"):
        return None
    beside = Path(shutil.which("pulumi", path=env.get("PATH")) or "").resolve().parent
    for folder in os.get_exec_path(env):
        for file in sorted(Path(folder).glob("pulumi-*")):
            is_bundled = _BUNDLED.match(file.name) and file.resolve() == (beside / file.name).resolve()
            if _PLUGIN.match(file.name) and not is_bundled:
                return f"{_NO_AMBIENT} keeps the relay out, since letting it in would let in {file} too"
    return None


class Relay(ExitStack):
    """The stand-in and the proxies of one operation. Run Pulumi with `env`, and then close this."""

    def __init__(
        self,
        stack: Stack,
        host: str,
        place: StepEnvironment,
        monitor: Monitor,
        organization: str | None = None,
    ) -> None:
        super().__init__()
        env = program_environment(stack)
        place.scratch.mkdir(parents=True, exist_ok=True)
        self._interceptors: dict[str, Interceptor] = {f"{_HOST}/Run": self._run}
        for method in METHODS if stack.project.runtime in RUNTIMES else ():
            self._interceptors[f"{_HOST}/{method}"] = partial(place.plugins.answer, stack, method)
        for method, interceptor in monitor.host_interceptors().items():
            self._interceptors[f"{_HOST}/{method}"] = interceptor
        self._monitor = monitor
        self._secret_inputs = place.secret_inputs
        # The process id of the Pulumi that we started, once its first language host has connected.
        self._pulumi: int | None = None
        self._copy = stack.sandbox
        # Whether the program really ran through us.
        self.engaged = False
        self._organization = organization
        self._listener = self.enter_context(socket.create_server(("127.0.0.1", 0)))
        self.callback(self._stop_listening)
        folder = self.enter_context(tempfile.TemporaryDirectory(prefix="relay-", dir=place.scratch))
        script = str(Path(__file__).with_name("stand_in.py"))
        port = str(self._listener.getsockname()[1])
        command = shlex.join([sys.executable, "-I", "-S", script, port, folder, host])
        stand_in = Path(folder, os.path.basename(host))
        stand_in.write_bytes(os.fsencode(f'#!/bin/sh\nexec {command} "$@"\n'))
        stand_in.chmod(0o700)
        self.env = {**env, "PATH": f"{folder}:{env.get('PATH', '')}"}
        self.kept_out = _why_kept_out(env)
        if self.kept_out is None:
            self.env.pop(_NO_AMBIENT, None)
        threading.Thread(target=self._accept_stand_ins, daemon=True).start()

    def _stop_listening(self) -> None:
        with suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)

    def _accept_stand_ins(self) -> None:
        """Take each stand-in's host port, and answer with the port that its Pulumi is to call."""
        while True:
            try:
                connection, _ = self._listener.accept()
            except OSError:
                return
            dropped = ignoring(OSError, ValueError, doing="answering a language host's stand-in")
            with connection, connection.makefile("rb") as lines, dropped:
                connection.settimeout(5)
                pulumi, port = map(int, lines.readline().split())
                if self._is_our_pulumi(pulumi):
                    proxy = Proxy(f"127.0.0.1:{port}", self._interceptors)
                    self.callback(proxy.close)
                    port = proxy.port
                connection.sendall(b"%d\n" % port)

    def _is_our_pulumi(self, pid: int) -> bool:
        """Tell whether this process is the Pulumi that we started, and not one that a provider started.

        Such a Pulumi inherits PATH, and so finds the stand-in. Ours starts a language host before any
        provider, so it is the first to connect. Only when it has ended can another be ours: an operation that
        is tried again.
        """
        if self._pulumi is not None:
            with suppress(ProcessLookupError):
                os.kill(self._pulumi, 0)
                return pid == self._pulumi
        self._pulumi = pid
        return True

    def _run(self, sent: bytes, forward: Forward) -> bytes:
        """Intercept Pulumi's `Run` call, and point the program at a proxy of the resource monitor."""
        request = language_pb2.RunRequest.FromString(sent)
        engine = request.monitor_address
        interceptors, read = self._monitor.interceptors(), f"{SERVICE}/ReadResource"
        if self._copy:
            interceptors[read] = redirected(interceptors[read], self._copy)
        proxy = Proxy(engine, watching_secrets(interceptors, self._secret_inputs))
        self.callback(proxy.close)
        request.monitor_address = proxy.address
        request.organization = self._organization or request.organization
        self.engaged = True
        return self._monitor.run(engine, lambda: forward(request.SerializeToString()))
