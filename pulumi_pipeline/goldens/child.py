"""Runs one Pulumi program against our monitor, in a process of its own. Its job arrives on stdin.

This may be the project's own interpreter, which has `pulumi` and not this package: import none of it.
"""

import asyncio
import json
import logging
import os
import runpy
import sys
import traceback
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from inspect import signature
from typing import Any
from urllib.parse import urlsplit

_DEBUG, _ERROR = 0, 3
_RUNTIME_FRAMES = ("<frozen runpy>", "/runpy.py", "/asyncio/", "/pulumi/runtime/", __file__)


class NetworkRefused(Exception):
    """No OSError, which HTTP clients would retry."""


class Engine:
    """Takes the program's log. As in a deploy, a logged error fails the run."""

    failed = False

    def Log(self, request: Any) -> None:
        self.failed |= request.severity == _ERROR
        if request.severity != _DEBUG:
            print(request.message, file=sys.stderr)

    def RequirePulumiVersion(self, request: Any) -> None:
        """Any version will do, since no CLI runs."""


def network_guard(aws_endpoint: str | None, allow_network: bool) -> Callable[[str, tuple[Any, ...]], None]:
    """An audit hook for Python's sockets. gRPC has its own, so the monitor stays in reach."""
    aws = urlsplit(aws_endpoint) if aws_endpoint else None

    def guard(event: str, arguments: tuple[Any, ...]) -> None:
        if event not in ("socket.getaddrinfo", "socket.connect", "socket.sendto"):
            return
        address = arguments[:2] if event == "socket.getaddrinfo" else arguments[1]
        if aws and address == (aws.hostname, aws.port):
            return
        modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
        if any(module.startswith("botocore.") for module in modules):
            raise NetworkRefused(f"boto3 may reach only the local_aws fixture, and tried {address}.")
        if not allow_network:
            raise NetworkRefused(
                f"The program tried to reach {address}. To let it, pass Answers(allow_network=True)."
            )

    return guard


def main() -> int:
    job = json.load(sys.stdin)
    # Python put this folder first, where our modules would hide a program's own.
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(os.path.realpath(__file__))]

    import pulumi

    logging.getLogger("asyncio").setLevel(logging.CRITICAL)  # After a failure, it lists every future.
    loop = asyncio.new_event_loop()
    # A transform that makes a lookup needs a thread, while the registrations that wait for it hold theirs.
    loop.set_default_executor(ThreadPoolExecutor(256))
    asyncio.set_event_loop(loop)
    engine = Engine()
    accepted = signature(pulumi.runtime.Settings).parameters  # Older SDKs take fewer.
    settings = {name: value for name, value in job["settings"].items() if name in accepted}
    pulumi.runtime.configure(pulumi.runtime.Settings(engine=engine, dry_run=False, **settings))
    pulumi.runtime.set_all_config(job["config"], job["secret_keys"])
    sys.argv = [job["program"]]
    sys.addaudithook(network_guard(job["aws_endpoint"], job["allow_network"]))

    def program() -> None:
        runpy.run_path(job["program"], run_name="__main__")

    try:
        loop.run_until_complete(pulumi.runtime.run_in_stack(program))
    except pulumi.RunError as error:
        print(error, file=sys.stderr)
        return 1
    except Exception as error:
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [
            frame for frame in report.stack if not any(part in frame.filename for part in _RUNTIME_FRAMES)
        ]
        print(*report.format(), sep="", file=sys.stderr)
        return 1
    return int(engine.failed)


if __name__ == "__main__":
    sys.exit(main())
