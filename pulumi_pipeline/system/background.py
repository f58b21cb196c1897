"""Runs a call that may never return, so that the caller can stop waiting for it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from pulumi_pipeline.system.interrupt import interruptible

T = TypeVar("T")


def in_background(function: Callable[[], T]) -> Future[T]:
    """Call a function in a daemon thread, and return its future.

    An executor's thread would keep the process alive if the call never returned.
    """
    future: Future[T] = Future()

    def call() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=interruptible(call), daemon=True).start()
    return future
