"""Whether someone has asked the process to stop. One for the process, as signals are."""

import signal
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager
from types import FrameType

from pulumi_pipeline.model.errors import StepStopped


class Interrupt:
    def __init__(self) -> None:
        self.forced = False
        self._requested = False
        self._seen_ctrl_c = False
        self._thread = threading.local()

    @property
    def requested(self) -> bool:
        return self._requested and time.monotonic() > getattr(self._thread, "until", 0)

    @contextmanager
    def held_off(self, seconds: float) -> Iterator[None]:
        """Give this thread a little longer, for work that must not be cut short."""
        self._thread.until = time.monotonic() + seconds
        try:
            yield
        finally:
            self._thread.until = 0

    def check(self) -> None:
        if self.requested:
            raise StepStopped("Interrupted.")

    def receive(self, number: int, frame: FrameType | None = None) -> None:
        # A cancelled CI job sends SIGINT and then SIGTERM, so only a second Ctrl-C may force.
        if number == signal.SIGINT:
            self.forced = self._seen_ctrl_c
            self._seen_ctrl_c = True
        self._requested = True

    @contextmanager
    def listening(self) -> Iterator[None]:
        """Turn Ctrl-C, SIGTERM and a hang-up into a request to stop."""
        self._requested = self.forced = self._seen_ctrl_c = False
        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Under nohup it stays ignored.
            numbers.append(signal.SIGHUP)
        if threading.current_thread() is not threading.main_thread():
            numbers = []
        previous = {number: signal.signal(number, self.receive) for number in numbers}
        try:
            yield
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)
            self._requested = self.forced = False


INTERRUPT = Interrupt()
