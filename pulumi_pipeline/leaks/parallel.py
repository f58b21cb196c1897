"""Splits a long list of files among processes, since one Python matches on one core."""

import gc
import os
import signal
from collections.abc import Callable, Sequence
from typing import TypeVar

from pulumi_pipeline.model.errors import PipelineError

T = TypeVar("T")
R = TypeVar("R")

# Starting the processes costs as much as scanning a batch of this many.
_BATCH = 200
_MOST_PROCESSES = 8


def map_batches(scan: Callable[[Sequence[T]], R], items: Sequence[T]) -> list[R]:
    """Call `scan` on batches of the items, in several processes if there are many, and keep their order."""
    processes = min(os.cpu_count() or 1, len(items) // (2 * _BATCH), _MOST_PROCESSES)
    if processes < 2:
        return [scan(items)]
    from concurrent.futures.process import BrokenProcessPool, ProcessPoolExecutor
    from multiprocessing import get_context

    try:
        # Ctrl-C reaches them all, and only this process should answer it.
        pool = ProcessPoolExecutor(
            processes, get_context("fork"), signal.signal, (signal.SIGINT, signal.SIG_IGN)
        )
    except (OSError, NotImplementedError):  # Some sandboxes have no semaphores.
        return [scan(items)]
    # A fork must not collect this process's garbage: a finalizer may wait for a thread that the fork lacks.
    gc.freeze()
    try:
        return list(pool.map(scan, (items[at : at + _BATCH] for at in range(0, len(items), _BATCH))))
    except BrokenProcessPool:
        raise PipelineError("A process was killed, so not every file was scanned.", "Run it again.") from None
    finally:
        pool.shutdown(cancel_futures=True)
        gc.unfreeze()
