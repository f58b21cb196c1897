"""Runs as `pulumi-language-<runtime>`: starts the real host, and gives Pulumi the relay's port for it.

Its arguments are the relay's port, the stand-in's folder, the real host, and then Pulumi's own. It is a
script, started with `python -I -S`, so it imports nothing of ours.
"""

import os
import signal
import socket
import sys


def main() -> None:
    relay_port, folder, host, *arguments = sys.argv[1:]
    pulumi = os.getppid()
    # The program gets PATH as it was.
    os.environ["PATH"] = os.pathsep.join(each for each in os.get_exec_path() if each != folder)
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
            with socket.create_connection(("127.0.0.1", int(relay_port))) as relay:
                relay.sendall(b"%d %s" % (pulumi, port))
                port = relay.makefile("rb").readline()
        chunk = port
        while chunk:
            sys.stdout.buffer.write(chunk)
            sys.stdout.buffer.flush()
            chunk = from_host.read(65536)


if __name__ == "__main__":
    main()
