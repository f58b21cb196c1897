"""Lets Python cache the libraries' bytecode, but never leave any in the user's tree."""

import sys
from collections.abc import Iterator
from contextlib import contextmanager


@contextmanager
def caching_bytecode(on: bool = True) -> Iterator[None]:
    """Let Python write bytecode during a block, which must import nothing of the user's.

    Invoke turns the cache off. After an installer that compiles nothing, such as uv, every call would
    then compile this package and its libraries again.
    """
    before = sys.dont_write_bytecode
    sys.dont_write_bytecode = bool(sys.flags.dont_write_bytecode) if on else before
    try:
        yield
    finally:
        sys.dont_write_bytecode = before
