"""Runs as `pulumi-language-<runtime>`: starts the real host, and gives Pulumi the relay's port for it.

Its arguments are the relay's door, the real host, and then Pulumi's own. It is a script, started with
`python -I -S`, so it imports nothing of ours.
"""

import os
import signal
import socket
import sys


def main() -> None:
    door, host, *arguments = sys.argv[1:]
    reading, writing = os.pipe()
    # The real host keeps this process, so that Pulumi's signals reach it and its exit is seen.
    if os.fork():
        os.dup2(writing, 1)
        os.execv(host, [host, *arguments])
    os.close(writing)
    # Newer releases end a host with a SIGINT to its group. We end when its output does.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    with open(reading, "rb", buffering=0) as from_host:
        port = from_host.readline()
        if port.strip().isdigit():
            with socket.create_connection(("127.0.0.1", int(door))) as relay:
                relay.sendall(port)
                port = relay.makefile("rb").readline()
        chunk = port
        while chunk:
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
            chunk = from_host.read(65536)


if __name__ == "__main__":
    main()
