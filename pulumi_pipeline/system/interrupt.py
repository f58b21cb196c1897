"""Tracks whether someone has asked a command to stop. Each command has its own `Interrupt`."""

import signal
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar, copy_context
from types import FrameType
from typing import ParamSpec, TypeVar

from pulumi_pipeline.model.errors import StepStopped

P = ParamSpec("P")
R = TypeVar("R")

# The engine hands its interrupt on. Only code that waits for a child or a person looks it up here.
_LISTENING: ContextVar[tuple["Interrupt", float] | None] = ContextVar("interrupt", default=None)


class Interrupt:
    def __init__(self) -> None:
        self.requested = False
        self.forced = False
        self._seen_ctrl_c = False

    def check(self) -> None:
        if self.requested:
            raise StepStopped("Interrupted.")

    def receive(self, number: int, frame: FrameType | None = None) -> None:
        # A cancelled CI job sends SIGINT and then SIGTERM, so only a second Ctrl-C may force.
        if number == signal.SIGINT:
            self.forced = self._seen_ctrl_c
            self._seen_ctrl_c = True
        self.requested = True

    @contextmanager
    def listening(self) -> Iterator["Interrupt"]:
        """Turn Ctrl-C, SIGTERM and a hang-up into a request to stop."""
        numbers = [signal.SIGINT, signal.SIGTERM]
        if signal.getsignal(signal.SIGHUP) != signal.SIG_IGN:  # Under nohup it stays ignored.
            numbers.append(signal.SIGHUP)
        if threading.current_thread() is not threading.main_thread():
            numbers = []
        previous = {number: signal.signal(number, self.receive) for number in numbers}
        try:
            with self.postponed(0):
                yield self
        finally:
            for number, handler in previous.items():
                signal.signal(number, handler)

    @contextmanager
    def postponed(self, seconds: float) -> Iterator[None]:
        """Let this thread's waits ignore an interrupt for some seconds, so that its work can end."""
        token = _LISTENING.set((self, time.monotonic() + seconds))
        try:
            yield
        finally:
            _LISTENING.reset(token)


def is_interrupted() -> bool:
    listening = _LISTENING.get()
    return listening is not None and listening[0].requested and time.monotonic() >= listening[1]


def is_forced() -> bool:
    listening = _LISTENING.get()
    return listening is not None and listening[0].forced


def stop_if_interrupted() -> None:
    if is_interrupted():
        raise StepStopped("Interrupted.")


def interruptible(function: Callable[P, R]) -> Callable[P, R]:
    """Wrap a function for another thread, so that this command's interrupt ends its waits too."""
    context = copy_context()
    return lambda *arguments, **named: context.copy().run(function, *arguments, **named)
