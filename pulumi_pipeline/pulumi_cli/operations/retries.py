"""Tells which errors are transient, and how long to wait before trying again.

The texts are those that the clouds' SDKs and providers retry on, and that reach Pulumi once they give up.
"""

import random
import re
import time
from collections.abc import Callable, Sequence
from typing import NamedTuple

from pulumi_pipeline.model.durations import format_duration
from pulumi_pipeline.model.layout import RetryPolicy
from pulumi_pipeline.pulumi_cli.operations.events import Error
from pulumi_pipeline.system.process import POLL_SECONDS, Clock

_FIRST_WAIT = 5
_LONGEST_WAIT = 120


def _status(codes: str) -> str:
    """Return an expression for these HTTP statuses, as the SDKs of AWS, Google Cloud and Azure write it."""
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
    _status("502|504"),
    r"\b(?:502 Bad Gateway|504 Gateway Time-?out)\b",
    r"\b(?:RequestTimeout|RequestTimeoutException|GatewayTimeout)\b",
    r"(?i:connection reset by peer)|\b(?:ECONNRESET|ETIMEDOUT)\b|socket hang up",
    r"\bi/o timeout\b",
    r'https?://\S+"?: (?:unexpected )?EOF\b',
    r"http2: (?:client connection lost|server sent GOAWAY)",
    r"etcdserver: (?:leader changed|request timed out)",
    r"the server is currently unable to handle the request",
)
# A lost answer too, unless the error also names a refusal: EC2 and S3 throttle with this status.
_UNAVAILABLE = (_status("503"), r"\b(?:503 Service Unavailable|ServiceUnavailable)\b")
# The provider had got past its first request, or was cut off. What it made by then may be in no state.
_UNFINISHED = (
    r"(?i:\b(?:waiting (?:for|to|on)|polling|while waiting|after creat|timeout while|timed out))",
    r"(?i:(?:^|: |\berror )(?:reading|retrieving|refreshing|tagging|setting|modifying|updating)\b)",
    r"\boperation error [\w ]+: (?:Describe|Get|Head|List|Modify|Tag|Update)",
    r"\bcontext (?:canceled|deadline exceeded)\b",
    r"\b(?:DeadlineExceeded|Client\.Timeout exceeded|unexpected EOF|broken pipe)\b",
    r"Provider produced inconsistent result after apply",
    # The cloud failed somewhere inside the request, and doesn't say where.
    _status("500"),
    r"\b(?:Internal Server Error|Internal(?:Server)?(?:Error|Failure)(?:Exception)?)\b",
)
# How Pulumi says that a plugin went away in the middle of a call.
_DIED = re.compile(r"error reading from server: |transport is closing|exited prematurely|code = Unavailable")
# How providers list several errors in one.
_LISTED = re.compile(r"\d+ errors occurred:\s*\n\s*\* ")
# What an error quotes of code and of names.
_QUOTED = re.compile(
    # Python: all up to the last frame and its lines of source.
    r'(?s:\A.*)^ +File "[^"\n]*", line \d+.*\n(?: {4,}.*\n)*'
    # Node.js: the program's path, a frame, or a line of source over a caret.
    r"|^Running program '.*|^\s+at .*|^(?:.*:\d+\n)?.*\n *\^+ *$"
    # Go's stacks, and a URN.
    r"|^goroutine \d+ \[(?s:.*)|urn:pulumi:\S+",
    re.MULTILINE,
)


def are_transient(errors: Sequence[str], policy: RetryPolicy) -> bool:
    """Tell whether every one of an operation's errors is of a kind that goes away by itself."""
    patterns = (*_REFUSALS, *_LOST_ANSWERS, *_UNAVAILABLE, *policy.on)
    parts = [part for error in errors for part in _parts(error)]
    return bool(parts) and all(part.says(patterns) for part in parts)


def has_died(errors: Sequence[str]) -> bool:
    """Tell whether a provider died. Nothing says how far it got, so its operation isn't made again."""
    return any(map(_DIED.search, errors))


def may_have_acted(error: str) -> bool:
    """Tell whether a create that failed with this error may have made its object all the same."""
    return has_died([error]) or any(
        part.says((*_LOST_ANSWERS, *_UNFINISHED)) or (part.says(_UNAVAILABLE) and not part.says(_REFUSALS))
        for part in _parts(error)
    )


class _Part(NamedTuple):
    """The text of one error, and the name of the resource that it is about."""

    text: str
    resource: str

    def says(self, patterns: Sequence[str]) -> bool:
        """Tell whether a pattern matches, other than within the resource's name, which providers quote."""
        names = list(re.finditer(re.escape(self.resource), self.text)) if self.resource else []
        return any(
            not any(name.start() <= found.start() and found.end() <= name.end() for name in names)
            for pattern in patterns
            for found in re.finditer(pattern, self.text)
        )


def _parts(error: str) -> list[_Part]:
    """Split an error into those that it lists, without tracebacks or the name that Pulumi put before it."""
    words, resource = (error.words, error.resource) if isinstance(error, Error) else (error, "")
    listed = _LISTED.search(words)
    texts = re.split(r"\n\s*\* ", words[listed.end() :]) if listed else [words]
    return [_Part(_QUOTED.sub("", text), resource) for text in texts]


def seconds_before(attempt: int) -> float:
    """Return the wait before attempt 2 or later. It varies, so that steps don't all retry at once."""
    return float(min(_FIRST_WAIT * 3 ** min(attempt - 2, 10), _LONGEST_WAIT)) * random.uniform(0.8, 1.2)


def wait_to_retry(
    attempt: int, errors: Sequence[str], policy: RetryPolicy, clock: Clock, say: Callable[[str], None]
) -> bool:
    """Wait before this attempt, and return whether to make it.

    It isn't made if an error isn't transient, the attempts or the step's time are used up, or the run is
    stopping.
    """
    seconds = seconds_before(attempt)
    if attempt > policy.attempts or clock.should_stop or not are_transient(errors, policy):
        return False
    if 0 < clock.limit <= clock.elapsed + seconds:
        return False
    say(f"{errors[0]}\nTrying again in {format_duration(seconds)} (attempt {attempt} of {policy.attempts}).")
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline and not clock.should_stop:
        time.sleep(POLL_SECONDS)
    return not clock.should_stop
