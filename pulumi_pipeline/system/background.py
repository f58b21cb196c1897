"""Runs a call that may never return, so that the caller can stop waiting for it."""

import threading
from collections.abc import Callable
from concurrent.futures import Future
from typing import TypeVar

from pulumi_pipeline.system.interrupt import interruptible

T = TypeVar("T")


def in_background(function: Callable[[], T]) -> Future[T]:
    """A thread can't be killed, so this one ends with the process. An executor's would hold that up."""
    future: Future[T] = Future()

    def call() -> None:
        try:
            future.set_result(function())
        except BaseException as error:
            future.set_exception(error)

    threading.Thread(target=interruptible(call), daemon=True).start()
    return future
