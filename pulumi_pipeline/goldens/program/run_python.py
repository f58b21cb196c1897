"""Runs one Python program against the mocks. Its arguments are the ports that it may reach, and its entry.

This may be the project's own interpreter, which has `pulumi` and not this package: import none of it.
"""

import asyncio
import json
import logging
import os
import runpy
import sys
import traceback
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from inspect import signature
from typing import Any

_SETTINGS = ("monitor", "engine", "organization", "project", "stack", "root_directory")
_RUNTIME_FRAMES = ("<frozen runpy>", "/runpy.py", "/asyncio/", "/pulumi/runtime/", __file__)


class NetworkRefused(Exception):
    """Raised when a program reaches for the network. It is no OSError, which HTTP clients would retry."""


def guard(aws: str, reach: str, event: str, arguments: tuple[Any, ...]) -> None:
    """Refuse the network to Python's sockets, as an audit hook.

    gRPC has its own, so it still reaches the mocks.
    """
    if event not in ("socket.getaddrinfo", "socket.connect", "socket.sendto"):
        return
    address = arguments[:2] if event == "socket.getaddrinfo" else arguments[1]
    if isinstance(address, tuple) and aws == f"http://{address[0]}:{address[1]}":
        return
    modules = (frame.f_globals.get("__name__", "") for frame, _ in traceback.walk_stack(sys._getframe()))
    if any(module.startswith("botocore.") for module in modules):
        raise NetworkRefused(f"boto3 may reach only the local_aws fixture, and tried {address}.")
    if reach != "any":
        hint = "To let it, pass Answers(allow_network=True)."
        raise NetworkRefused(f"The program tried to reach {address}. {hint}")


def main() -> None:
    _, reach, program = sys.argv
    # Python put this folder first, where our modules would hide a program's own.
    sys.path[:] = [entry for entry in sys.path if entry != os.path.dirname(os.path.realpath(__file__))]

    import pulumi

    logging.getLogger("asyncio").setLevel(logging.CRITICAL)  # After a failure, it lists every future.
    loop = asyncio.new_event_loop()
    # A transform that makes a lookup needs a thread, while the registrations that wait for it hold theirs.
    loop.set_default_executor(ThreadPoolExecutor(256))
    asyncio.set_event_loop(loop)
    accepted = signature(pulumi.runtime.Settings).parameters  # Older SDKs take fewer.
    settings: Any = {name: os.environ[f"PULUMI_{name.upper()}"] for name in _SETTINGS if name in accepted}
    pulumi.runtime.configure(pulumi.runtime.Settings(dry_run=False, **settings))
    config, secret_keys = os.environ["PULUMI_CONFIG"], os.environ["PULUMI_CONFIG_SECRET_KEYS"]
    pulumi.runtime.set_all_config(json.loads(config), json.loads(secret_keys))
    sys.argv = [program]
    sys.addaudithook(partial(guard, os.environ.get("AWS_ENDPOINT_URL", ""), reach))
    run: Any = partial(runpy.run_path, program, run_name="__main__")
    try:
        loop.run_until_complete(pulumi.runtime.run_in_stack(run))
    except pulumi.RunError as error:
        sys.exit(str(error))
    except Exception as error:
        report = traceback.TracebackException.from_exception(error)
        report.stack[:] = [
            frame for frame in report.stack if not any(part in frame.filename for part in _RUNTIME_FRAMES)
        ]
        sys.exit("".join(report.format()))


if __name__ == "__main__":
    main()
