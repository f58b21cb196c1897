"""Waits out Pulumi Cloud's rate limit. The CLI gives up at once, or in newer releases after a few tries."""

import random
import time
from collections.abc import Callable, Iterator

from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.system.process import POLL_SECONDS

# The words follow "pulumi service: ", or "esc: " when an environment is opened.
RATE_LIMIT = "request rate-limit exceeded"
_PAUSES = (1, 2, 4, 8, 15, 30, 30, 30)


class Throttled(StepFailed):
    """Pulumi Cloud answered 429."""


def throttled(text: str) -> Throttled:
    return Throttled(text, "Pulumi Cloud is limiting your requests. Try again later, or lower --parallel.")


def rate_limited_tries(
    check: Callable[[], None], say: Callable[[str], None] = lambda text: None
) -> Iterator[None]:
    """Yield once for each try, with a longer pause each time. `check` raises when the wait must end."""
    yield
    for pause in _PAUSES:
        say(f"Pulumi Cloud is limiting requests. Trying again in {pause}s.")
        # Steps that were refused together must not come back together.
        deadline = time.monotonic() + pause * random.uniform(0.75, 1.25)
        while time.monotonic() < deadline:
            check()
            time.sleep(POLL_SECONDS)
        yield
