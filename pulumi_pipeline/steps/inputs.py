"""External inputs: what was published, and what this checkout holds."""

import hashlib
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path

from pulumi_pipeline.estate.config import CONFIG_FILE, Input
from pulumi_pipeline.estate.documents import parse_json, read_bytes
from pulumi_pipeline.model.errors import PipelineError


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


def resolve(root: Path, declared: Input, resolvers: Resolvers) -> Published:
    scheme, _, location = declared.source.partition(":")
    try:
        found = (
            resolvers[scheme](declared.source) if scheme in resolvers else _read_descriptor(root, location)
        )
    except PipelineError:
        raise
    except Exception as error:
        raise PipelineError(f"its resolver raised {type(error).__name__}: {error}") from None
    if not isinstance(found, Published) or not re.fullmatch("sha256:[0-9a-fA-F]{64}", str(found.digest)):
        raise PipelineError(f"{declared.source} gives no digest of the form sha256:<hex>")
    moment = found.published_at
    return Published(
        found.digest.lower(), moment and moment.replace(tzinfo=moment.tzinfo or UTC), found.revision
    )


def _read_descriptor(root: Path, location: str) -> Published:
    said = parse_json(read_bytes(root / location, location), location)
    if not isinstance(said, dict):
        raise PipelineError(f"{location} is not a JSON object with digest, published_at and revision")
    try:
        moment = datetime.fromisoformat(said["published_at"]) if said.get("published_at") else None
    except (ValueError, TypeError):
        raise PipelineError(f"published_at in {location} is not a time like 2026-01-31T12:00:00Z") from None
    return Published(said.get("digest", ""), moment, str(said.get("revision") or ""))


def local_digest(file: Path) -> str | None:
    try:
        with file.open("rb") as content:
            return f"sha256:{hashlib.file_digest(content, 'sha256').hexdigest()}"
    except OSError:
        return None
