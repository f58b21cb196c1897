"""Errors that a person can fix, and the exit codes."""

import difflib
import logging
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from enum import IntEnum
from typing import TypeVar

T = TypeVar("T")


class ExitCode(IntEnum):
    DONE = 0
    FAILED = 1
    USAGE = 2
    REFUSED = 3
    INTERRUPTED = 130


class PipelineError(Exception):
    """Wrong usage, config or environment. Shown as a message and a hint, never as a traceback."""

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(message, hint)
        self.message = message
        self.hint = hint

    def __str__(self) -> str:
        return f"{self.message}\n{self.hint}" if self.hint else self.message


class NotWritten(PipelineError):
    """The command did its work, and its result couldn't be written."""


class StepFailed(PipelineError):
    """One step failed. The run reports it, and other steps may go on."""


class StepStopped(StepFailed):
    """A step was interrupted before it finished."""


def attempt(read: Callable[[], T]) -> T | PipelineError:
    """Return the answer of `read`, or its `PipelineError` as a value. An interrupt still raises."""
    try:
        return read()
    except StepStopped:
        raise
    except PipelineError as error:
        logging.getLogger(__name__).debug("Went on after an error: %s", error.message)
        return error


@contextmanager
def explaining(problem: str, hint: str, kind: type[PipelineError] = PipelineError) -> Iterator[None]:
    """Turn an `OSError` into the problem, with the system's reason after it."""
    try:
        yield
    except OSError as error:
        raise kind(f"{problem}: {error.strerror}.", hint) from None


def did_you_mean(word: str, known: Iterable[str], cutoff: float = 0.5) -> str:
    """Return a sentence that names the nearest known word, or nothing if none is near."""
    words = list(known)
    if "," in word and word.partition(",")[0] in words:
        return "Commas make no list here. Give each name by itself, as by repeating its flag."
    nearest = difflib.get_close_matches(word[:200], words, n=1, cutoff=cutoff)
    return f"Did you mean {nearest[0]}?" if nearest else ""
