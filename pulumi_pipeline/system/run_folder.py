"""Keeps one run's logs and scratch files, which may contain secrets until the run has masked them."""

import fcntl
import os
import shutil
import tempfile
import time
from contextlib import suppress
from pathlib import Path

from pulumi_pipeline.system.cache import cache_directory
from pulumi_pipeline.system.debug_log import ignoring

_KEEP_SECONDS = 14 * 86400
_UNMASKED = "unmasked"


class RunFolder:
    """A private folder. Making one removes those over two weeks old, and those of runs that were killed."""

    def __init__(self) -> None:
        runs = cache_directory() / "runs"
        for old in runs.iterdir():
            with ignoring(OSError, doing="removing an old run's logs"):
                if old.stat().st_mtime < time.time() - _KEEP_SECONDS or _is_abandoned(old):
                    shutil.rmtree(old)
        self.path = Path(tempfile.mkdtemp(prefix=time.strftime("%m%d-%H%M%S-"), dir=runs))
        self._lock = os.open(self.path, os.O_RDONLY)
        with ignoring(OSError, doing="locking the run's folder"):  # Some network file systems have no locks.
            fcntl.flock(self._lock, fcntl.LOCK_SH)
            (self.path / _UNMASKED).touch()

    def restore(self) -> None:
        """Make the folder again, privately, if the cache was deleted.

        The next write would otherwise make one that all can read.
        """
        with suppress(OSError):
            self.path.mkdir(mode=0o700, parents=True)

    def close(self, *, is_masked: bool) -> None:
        """Unlock the folder.

        If its logs aren't masked, a later run removes it once its processes have ended.
        """
        if is_masked:
            shutil.rmtree(self.path / "scratch", ignore_errors=True)
            with suppress(OSError):
                (self.path / _UNMASKED).unlink(missing_ok=True)
                self.path.rmdir()  # Only if nothing was logged.
        os.close(self._lock)


def _is_abandoned(folder: Path) -> bool:
    """Say whether a run ended without masking its logs, and none of its processes still writes one."""
    mark = folder / _UNMASKED
    # The run may have ended well in between.
    return mark.exists() and not any(map(_is_locked, [folder, *folder.glob("*.log")])) and mark.exists()


def _is_locked(path: Path) -> bool:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        return True
    finally:
        os.close(descriptor)
    return False
