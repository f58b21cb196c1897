"""The time of day, by which bakes are measured."""

import time
from datetime import UTC, datetime

from pulumi_pipeline.system.interrupt import Interrupt
from pulumi_pipeline.system.process import POLL_SECONDS


def now() -> datetime:
    return datetime.now(UTC)


def sleep_until(moment: datetime, interrupt: Interrupt) -> None:
    """Sleep until that moment, or until the run is interrupted."""
    while now() < moment and not interrupt.requested:
        time.sleep(POLL_SECONDS)


def shown(moment: datetime) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M:%S} UTC"
