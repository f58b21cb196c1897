"""External inputs: what was published, and what this checkout holds."""

import hashlib
import re
import time
from collections.abc import Callable, Mapping
from concurrent.futures import wait
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.system.background import in_background
from pulumi_pipeline.system.interrupt import stop_if_interrupted
from pulumi_pipeline.workspace.config.documents import parse_json, read_bytes
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE, Input

RESOLVER_TIMEOUT = 60.0


@dataclass(frozen=True)
class Published:
    """What an input resolver returns. `digest` is `sha256:<hex>`; a time with no zone is in UTC."""

    digest: str
    published_at: datetime | None = None
    revision: str = ""


Resolvers = Mapping[str, Callable[[str], Published]]


def check_scheme(declared: Input, resolvers: Resolvers) -> None:
    scheme = declared.source.partition(":")[0]
    if scheme != "file" and scheme not in resolvers:
        raise PipelineError(
            f"{CONFIG_FILE}: the source of the input {declared.name} has the scheme {scheme}, which has no "
            "resolver.",
            "Use file:<path>, or add it to `namespace(input_resolvers=...)` in tasks.py.",
        )


def read_published(root: Path, declared: Input, resolvers: Resolvers) -> Published:
    scheme, _, location = declared.source.partition(":")
    found = (
        _call_resolver(resolvers[scheme], declared.source)
        if scheme in resolvers
        else _read_descriptor(root, location)
    )
    if not isinstance(found, Published):
        raise PipelineError(f"its resolver returned {type(found).__name__}, and must return a Published")
    digest, moment = str(found.digest).strip().lower(), found.published_at
    if not re.fullmatch("sha256:[0-9a-f]{64}", digest):
        raise PipelineError(f"{declared.source} gives no digest of the form sha256:<hex>")
    if not isinstance(moment, datetime | None):
        raise PipelineError(f"its resolver gave published_at as {type(moment).__name__}, not as a datetime")
    return Published(digest, moment and moment.replace(tzinfo=moment.tzinfo or UTC), found.revision)


def _call_resolver(resolver: Callable[[str], Published], source: str) -> object:
    """Call an input's resolver with a time limit.

    It runs in a thread, so that one that never returns blocks neither the run nor a Ctrl-C.
    """
    answer = in_background(lambda: resolver(source))
    deadline = time.monotonic() + RESOLVER_TIMEOUT
    while not answer.done():
        stop_if_interrupted()
        if time.monotonic() > deadline:
            raise PipelineError(f"its resolver gave no answer in {RESOLVER_TIMEOUT:g}s")
        wait([answer], 0.1)
    if (error := answer.exception()) is not None:
        raise PipelineError(f"its resolver raised {type(error).__name__}: {error}")
    return answer.result()


def _read_descriptor(root: Path, location: str) -> Published:
    said = parse_json(read_bytes(root / location, location), location)
    if not isinstance(said, dict):
        raise PipelineError(f"{location} is not a JSON object with digest, published_at and revision")
    written = str(said.get("published_at") or "").strip().upper()
    try:
        moment = datetime.fromisoformat(written) if written else None
    except ValueError:
        raise PipelineError(f"published_at in {location} is not a time like 2026-01-31T12:00:00Z") from None
    return Published(said.get("digest", ""), moment, str(said.get("revision") or ""))


def local_digest(file: Path) -> str | None:
    try:
        with file.open("rb") as content:
            return f"sha256:{hashlib.file_digest(content, 'sha256').hexdigest()}"
    except OSError:
        return None
