"""Takes what the user's code prints during a run to its step's lines, or at least masks it."""

import io
import sys
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, TextIO

from pulumi_pipeline.extensions.context import active_context
from pulumi_pipeline.model.redaction import redact


class _Routed(io.TextIOBase):
    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        # By thread. A secret may come in several writes, so only whole lines are passed on.
        self._unfinished: dict[int, str] = {}

    def write(self, text: str) -> int:
        if context := active_context():
            context._print(text)
        else:
            thread = threading.get_ident()
            written = self._unfinished.get(thread, "") + text
            whole, newline, self._unfinished[thread] = written.rpartition("\n")
            self._stream.write(redact(whole + newline))
        return len(text)

    def flush(self) -> None:
        if rest := self._unfinished.pop(threading.get_ident(), ""):
            self._stream.write(redact(rest))
        self._stream.flush()

    def end(self) -> TextIO:
        if rest := "".join(self._unfinished.values()):
            self._stream.write(redact(rest))
        return self._stream

    def __del__(self) -> None:
        """Do nothing. The base class would flush a stream that may be closed by now."""

    @property
    def encoding(self) -> str:  # type: ignore[override]
        return "utf-8"

    def writable(self) -> bool:
        return True

    def fileno(self) -> int:
        return self._stream.fileno()

    def __getattr__(self, name: str) -> Any:
        return getattr(self._stream, name)


@contextmanager
def routing_prints() -> Iterator[None]:
    sys.stdout, sys.stderr = routed = _Routed(sys.stdout), _Routed(sys.stderr)
    try:
        yield
    finally:
        sys.stdout, sys.stderr = (stream.end() for stream in routed)
