"""`--verbose`: shows the package's debug log on stderr, masked."""

import logging
import sys
import time
from collections.abc import Iterator
from contextlib import contextmanager

from pulumi_pipeline.model.redaction import printable, redact
from pulumi_pipeline.render.terminal.ci_logs import screen_for
from pulumi_pipeline.system.debug_log import PACKAGE_LOGGER


class _MaskingHandler(logging.Handler):
    def __init__(self) -> None:
        super().__init__()
        self._screen = screen_for(sys.stderr)
        self._started = time.time()

    def emit(self, record: logging.LogRecord) -> None:
        """Mask the whole message before splitting it, since a secret may span lines."""
        prefix = f"debug {record.created - self._started:7.3f}s"
        lines = redact(self.format(record)).split("\n")
        self._screen.show([f"{prefix} {printable(line)}" for line in lines])


@contextmanager
def showing_debug_log() -> Iterator[None]:
    """Send debug records to stderr for a block, and to no handler of the user's, which would mask nothing."""
    handler, level, propagate = _MaskingHandler(), PACKAGE_LOGGER.level, PACKAGE_LOGGER.propagate
    PACKAGE_LOGGER.propagate = False
    PACKAGE_LOGGER.addHandler(handler)
    PACKAGE_LOGGER.setLevel(logging.DEBUG)
    try:
        yield
    finally:
        PACKAGE_LOGGER.setLevel(level)
        PACKAGE_LOGGER.removeHandler(handler)
        PACKAGE_LOGGER.propagate = propagate
