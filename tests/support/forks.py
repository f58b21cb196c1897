"""Starts the fork servers, which spare the tests' thousands of short-lived Pythons their imports."""

import os
import socket
import subprocess
import sys
import tempfile
from contextlib import ExitStack, contextmanager

from tests.support.sandbox import SHORTCUTS, TAKES_SHORTCUTS, shortcuts

# Each kind of Python, with the variables that the package starts it with.
_KINDS = {
    "program": {},
    "pulumi-pipeline": {},
    "inv": {},
    "golden": {"PYTHONHASHSEED": "0", "PYTHONIOENCODING": "utf-8"},
}


@contextmanager
def fork_servers():
    """Yield the folder of their sockets, for FORK_SERVERS. Only on Linux is a fork safe after the imports."""
    with tempfile.TemporaryDirectory(prefix="forks-") as folder, ExitStack() as servers:
        for kind in _KINDS if TAKES_SHORTCUTS and sys.platform == "linux" else ():
            servers.enter_context(_start(kind, f"{folder}/{kind}"))
        yield folder


def _start(kind, address):
    env = {name: value for name, value in os.environ.items() if name.startswith(("PATH", "LANG", "LD_"))}
    with socket.socket(socket.AF_UNIX) as door:
        door.bind(address)
        door.listen(128)
        return subprocess.Popen(
            [sys.executable, "-P", SHORTCUTS / "fork_server.py", kind, str(door.fileno())],
            env=env | shortcuts() | _KINDS[kind],
            cwd="/",
            stdin=subprocess.PIPE,
            stdout=subprocess.DEVNULL,
            pass_fds=[door.fileno()],
            start_new_session=True,
        )
