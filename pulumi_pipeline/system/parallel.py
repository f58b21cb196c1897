"""Runs independent reads in threads."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.system.interrupt import interruptible

T = TypeVar("T")
R = TypeVar("R")

_THREADS = 8


def parallel_map(read: Callable[[T], R], items: Iterable[T]) -> list[R | PipelineError]:
    """Return each item's answer or its error, so that one that can't be read doesn't hide the rest."""
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(interruptible(lambda item: attempt(lambda: read(item))), items))
