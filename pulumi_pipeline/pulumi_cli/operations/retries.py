"""Which failures pass by themselves, and how long to wait before trying again.

The texts are those that the clouds' SDKs and providers retry on, and that reach Pulumi once they give up.
"""

import random
import re
import time
from collections.abc import Callable, Sequence

from pulumi_pipeline.model.durations import format_duration
from pulumi_pipeline.model.layout import RetryPolicy
from pulumi_pipeline.system.process import POLL_SECONDS, Clock

_FIRST_WAIT = 5
_LONGEST_WAIT = 120


def _status(codes: str) -> str:
    """An HTTP status, as the SDKs of AWS, Google Cloud and Azure write it."""
    return rf"\b(?:StatusCode[:=] ?|[Ss]tatus code:? |Status=|googleapi: Error |RESPONSE |HTTP )(?:{codes})\b"


# The cloud turned the request away, so it did nothing.
_REFUSALS = (
    _status("429"),
    r"\bToo Many Requests\b",
    # AWS. Not LimitExceededException, which is mostly a quota that stays full.
    r"\b(?:Throttling|Throttled|RequestThrottled|EC2Throttled|TooManyRequests)Exception\b",
    r"\b(?:Throttling|RequestThrottled|SlowDown):",
    r"\b(?:RequestLimitExceeded|BandwidthLimitExceeded|PriorRequestNotComplete)\b",
    r"\b(?:ProvisionedThroughputExceeded|TransactionInProgress|ConcurrentModification)Exception\b",
    r"\bRate exceeded\b",
    r"failed to get rate limit token",
    r"conflicting conditional operation is currently in progress",
    r"The role defined for the function cannot be assumed by Lambda",
    # Google Cloud
    r"\b(?:rateLimitExceeded|userRateLimitExceeded|RATE_LIMIT_EXCEEDED)\b",
    r"Quota exceeded for quota metric '[^']*' and limit '[^']* per minute",
    r"\b(?:operationInProgress|resourceNotReady)\b",
    r"There is a peering operation in progress",
    r"Another activation or deactivation is in progress",
    r"(?i:too many concurrent edits|unable to queue the operation)",
    # Azure
    r"\b(?:RetryableError|AnotherOperationInProgress|StorageAccountOperationInProgress|TooManyRequests)\b",
    # Kubernetes
    r"the object has been modified; please apply your changes to the latest version",
    r"the server has received too many requests",
    r"TLS handshake timeout",
    r"(?i:temporary failure in name resolution)|\bEAI_AGAIN\b",
)
# The answer was lost, so the request may have been carried out.
_LOST_ANSWERS = (
    _status("502|503|504"),
    r"\b(?:502 Bad Gateway|503 Service Unavailable|504 Gateway Time-?out)\b",
    r"\b(?:RequestTimeout|RequestTimeoutException|ServiceUnavailable|GatewayTimeout)\b",
    r"(?i:connection reset by peer)|\b(?:ECONNRESET|ETIMEDOUT)\b|socket hang up",
    r"\bi/o timeout\b",
    r'https?://\S+"?: (?:unexpected )?EOF\b',
    r"http2: (?:client connection lost|server sent GOAWAY)",
    r"etcdserver: (?:leader changed|request timed out)",
    r"the server is currently unable to handle the request",
)
# How providers list several errors in one.
_LISTED = re.compile(r"\d+ errors occurred:\s*\n\s*\* ")


def is_passing(errors: Sequence[str], policy: RetryPolicy) -> bool:
    """Whether every one of an operation's errors is of a kind that passes by itself."""
    patterns = (*_REFUSALS, *_LOST_ANSWERS, *policy.on)
    each = [part for error in errors for part in _parts(error)]
    return bool(each) and all(any(re.search(pattern, part) for pattern in patterns) for part in each)


def may_have_acted(errors: Sequence[str]) -> bool:
    """Whether an answer was lost, so that a create may have made something that the state doesn't know."""
    return any(re.search(pattern, error) for pattern in _LOST_ANSWERS for error in errors)


def _parts(error: str) -> list[str]:
    listed = _LISTED.search(error)
    return re.split(r"\n\s*\* ", error[listed.end() :]) if listed else [error]


def seconds_before(attempt: int) -> float:
    """The wait before attempt 2, 3 and so on. Steps that failed together must not come back together."""
    return float(min(_FIRST_WAIT * 3 ** min(attempt - 2, 10), _LONGEST_WAIT)) * random.uniform(0.8, 1.2)


def wait_to_retry(
    attempt: int, errors: Sequence[str], policy: RetryPolicy, clock: Clock, say: Callable[[str], None]
) -> bool:
    """Waits before this attempt. False if it is not to be made: the errors won't pass, the attempts or the
    step's time are used up, or the run is stopping."""
    seconds = seconds_before(attempt)
    if attempt > policy.attempts or clock.should_stop or not is_passing(errors, policy):
        return False
    if 0 < clock.limit <= clock.elapsed + seconds:
        return False
    say(f"{errors[0]}\nTrying again in {format_duration(seconds)} (attempt {attempt} of {policy.attempts}).")
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and not clock.should_stop:
        time.sleep(POLL_SECONDS)
    return not clock.should_stop
