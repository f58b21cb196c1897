"""A script that imports once, then forks for each Python that asks. It ends when its input closes.

The Python that asks (`forked.py`) sends its streams, folder, environment and arguments. One fork
runs its script, and another watches over that one.
"""

import atexit
import gc
import io
import marshal
import os
import pkgutil
import runpy
import select
import signal
import socket
import sys
import threading
from contextlib import suppress
from importlib import import_module

from forked import how_started

# These are seldom run, or import Invoke, whose presence the package looks for.
_NOT_AHEAD = ("__main__", "demo", "goldens", "leaks", "commands.invoke.task")


def import_ahead(kind):
    if kind in ("program", "golden"):
        names = ["argparse", "uuid", "pulumi.dynamic", "google.protobuf.json_format"]
    else:
        package = import_module("pulumi_pipeline")
        found = (module.name for module in pkgutil.walk_packages(package.__path__, "pulumi_pipeline."))
        names = [name for name in found if not name.partition(".")[2].startswith(_NOT_AHEAD)]
        names += ["pathspec", "platformdirs", "psutil", "rich.console"]
    if kind == "inv":
        names += ["invoke", "pulumi_pipeline.commands.invoke.task_tree"]
    for name in (*names, "grpc._channel", "grpc._server"):
        import_module(name)
    assert kind == "inv" or "invoke" not in sys.modules
    gc.freeze()  # A collection in a fork would copy every page.


def serve(kind, door):
    """Returns in each fork, with its connection and the variables that the imports have set."""
    added, before = None, set(os.environ)
    while sys.stdin not in select.select([sys.stdin, door], [], [])[0]:
        if added is None:
            import_ahead(kind)
            added = {name: os.environ[name] for name in set(os.environ) - before}
            signal.signal(signal.SIGCHLD, signal.SIG_IGN)
        connection, _ = door.accept()
        if not os.fork():
            door.close()
            signal.signal(signal.SIGCHLD, signal.SIG_DFL)
            return connection, added
        connection.close()
    os._exit(0)


def watch_over(worker, connection):
    """Passes signals in and the exit code out. If the Python that asked is killed, so is the worker."""
    ended = threading.Event()

    def listen():
        with suppress(OSError):
            while number := connection.recv(1):
                os.kill(worker, number[0])
        if not ended.is_set():
            with suppress(OSError):
                os.kill(worker, signal.SIGKILL)
                os.killpg(worker, signal.SIGKILL)

    threading.Thread(target=listen, daemon=True).start()
    code = os.waitstatus_to_exitcode(os.waitpid(worker, 0)[1])
    ended.set()
    with suppress(OSError):
        connection.send(b"%d" % code)
    os._exit(0)


def take_streams(streams, is_buffered):
    """Python's own objects remember what kind of file they were opened on."""
    for number, name in enumerate(("stdin", "stdout", "stderr")):
        os.dup2(streams[number], number)
        os.close(streams[number])
        old, raw = getattr(sys, name), io.FileIO(number, "w" if number else "r", closefd=False)
        file = io.BufferedReader(raw) if number == 0 else io.BufferedWriter(raw) if is_buffered else raw
        by_line = number == 2 or raw.isatty()
        new = io.TextIOWrapper(file, old.encoding, old.errors, "\n", by_line, write_through=not is_buffered)
        setattr(sys, name, new)
        setattr(sys, f"__{name}__", new)


def parent_of(process):
    with open(f"/proc/{process}/stat", "rb") as file:
        return int(file.read().rpartition(b")")[2].split()[1])


def run(words):
    """As Python would, given `SCRIPT ...` or `-u -m MODULE ...`. Gives the exit code."""
    try:
        if words[:2] == ["-u", "-m"]:
            sys.argv = words[2:]
            sys.path.insert(0, os.getcwd())
            runpy.run_module(words[2], run_name="__main__", alter_sys=True)
        else:
            sys.argv = words
            sys.path.insert(0, os.path.dirname(os.path.realpath(words[0])))
            runpy.run_path(words[0], run_name="__main__")
    except SystemExit as exit:
        if isinstance(exit.code, int | None):
            return exit.code or 0
        print(exit.code, file=sys.stderr)
        return 1
    except BaseException as error:
        sys.excepthook(*sys.exc_info())
        return -signal.SIGINT if isinstance(error, KeyboardInterrupt) else 1
    return 0


def end(code):
    """As Python would, but for taking each module apart, which would copy every page."""
    threading._shutdown()
    atexit._run_exitfuncs()
    try:
        sys.stdout.flush()
        sys.stderr.flush()
    except OSError:
        code = 120
    if code == -signal.SIGINT:
        signal.signal(signal.SIGINT, signal.SIG_DFL)
        signal.raise_signal(signal.SIGINT)
    os._exit(code)


def main():
    ours = how_started()
    connection, added = serve(sys.argv[1], socket.socket(fileno=int(sys.argv[2])))
    try:
        size, streams, _, _ = socket.recv_fds(connection, 10, 3)
        theirs, asker, folder, env, words = marshal.loads(connection.recv(int(size), socket.MSG_WAITALL))
        if theirs != ours:
            os._exit(0)
        connection.send(b"!")
    except (OSError, ValueError, EOFError):  # It was killed meanwhile.
        os._exit(0)
    if worker := os.fork():
        for stream in streams:
            os.close(stream)
        watch_over(worker, connection)
    connection.close()
    os.setsid()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(added | env)
    os.getppid = lambda: parent_of(asker)  # A provider ends when its parent has.
    signal.signal(signal.SIGINT, signal.default_int_handler)
    take_streams(streams, is_buffered=words[1] != "-u")
    sys.orig_argv = words
    end(run(words[1:]))


main()
