"""Hands this Python's work to a fork of one that has done the imports: see `fork_server.py`.

This process stays, as the one that its parent sees. It passes signals on, and ends as the fork does.
It imports only what is built in, since its own start is all that is left to save.
"""

import _signal
import _socket
import marshal
import os
import sys


def how_started():
    """What Python reads only at its start, so that a fork can't take it on."""
    variables = {name: value for name, value in os.environ.items() if name.startswith("PYTHON")}
    return sys.prefix, variables, sys.getfilesystemencoding(), sys.stdout.encoding, sys.stdout.errors


def hand_over(address):
    """Returns only if no server takes the work, which then runs here as usual."""
    request = marshal.dumps((how_started(), os.getpid(), os.getcwd(), dict(os.environ), sys.orig_argv))
    streams = b"".join(number.to_bytes(4, sys.byteorder) for number in (0, 1, 2))
    server = _socket.socket(_socket.AF_UNIX)
    try:
        server.connect(address)
        server.sendmsg([b"%10d" % len(request)], [(_socket.SOL_SOCKET, _socket.SCM_RIGHTS, streams)])
        server.sendall(request)
        if not server.recv(1):
            raise ConnectionRefusedError
    except OSError:
        server.close()
        return
    for number in (_signal.SIGINT, _signal.SIGTERM, _signal.SIGHUP):
        _signal.signal(number, lambda number, frame: server.send(bytes([number]), _socket.MSG_NOSIGNAL))
    code = int(server.recv(10) or -_signal.SIGKILL)
    if code < 0:
        if code != -_signal.SIGKILL:
            _signal.signal(-code, _signal.SIG_DFL)
        os.kill(os.getpid(), -code)
    os._exit(code)
