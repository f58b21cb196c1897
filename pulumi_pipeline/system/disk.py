"""Finds a full disk, which a command that couldn't write its own log has no way to report."""

import shutil
from collections.abc import Iterable
from pathlib import Path

# A failed write may leave a few blocks free, and so may the clean-up after it.
_NEARLY_NOTHING = 1 << 20


def full_disk_advice(folders: Iterable[Path]) -> str:
    """Name the first of these folders whose disk is full, or return nothing."""
    for folder in filter(Path.is_dir, folders):
        usage = shutil.disk_usage(folder)
        # Some network file systems report no size at all.
        if usage.total and usage.free < _NEARLY_NOTHING:
            return f"The disk that holds {folder} is full. Free some space there, and try again."
    return ""
