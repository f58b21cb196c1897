"""Files kept outside the work tree. Losing them, or not being able to write them, costs only time."""

import hashlib
import os
import tempfile
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import TypeVar

import msgspec
from platformdirs import user_cache_path

from pulumi_pipeline.system.debug_log import ignoring

T = TypeVar("T")


@cache
def cache_directory() -> Path:
    usual = user_cache_path("pulumi-pipeline")
    with ignoring(OSError, doing="opening the cache"):
        for folder in (usual, usual / "runs"):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=usual / "runs").close()
        return usual
    spare = Path(tempfile.mkdtemp(prefix="pulumi-pipeline-"))
    (spare / "runs").mkdir()
    return spare


def recall(key: str, kind: type[T]) -> T | None:
    """Return the value stored under a key, or None if there is none that can be read."""
    unreadable = (OSError, ValueError, RecursionError, msgspec.MsgspecError)
    with ignoring(*unreadable, doing="reading the cache"), suppress(FileNotFoundError):
        return msgspec.json.decode(_entry(key).read_bytes(), type=kind)
    return None


def store(key: str, value: object) -> None:
    entry, content = _entry(key), msgspec.json.encode(value)
    with suppress(OSError):
        if entry.read_bytes() == content:
            return
    with ignoring(OSError, doing="writing to the cache"):
        entry.parent.mkdir(exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=entry.parent, delete=False) as file:
            file.write(content)
        os.replace(file.name, entry)


def _entry(key: str) -> Path:
    return cache_directory() / "facts-1" / hashlib.sha256(os.fsencode(key)).hexdigest()
