"""`inputs`: deploy only with the published, recent copy of each external input."""

from collections.abc import Iterator
from datetime import datetime

from pulumi_pipeline.estate.config import Input
from pulumi_pipeline.extensions.inputs import Published
from pulumi_pipeline.gates.verdicts import Objection, cannot_check
from pulumi_pipeline.model.durations import format_duration, parse_duration
from pulumi_pipeline.model.errors import PipelineError

_CLOCK_SKEW_SECONDS = 300


def objections(
    declared: Input, published: Published | PipelineError, local: str | None, now: datetime, protected: bool
) -> Iterator[Objection]:
    name = f"The input {declared.name}"
    if local is None:
        yield Objection(f"{name} can't be read at {declared.path}. Fetch its published copy.", waivable=False)
    if isinstance(published, PipelineError):
        reason = (
            f"{name} can't be verified: {published.message.rstrip('.')}. It may be stale. Mend its source."
        )
        yield Objection(reason, refuses=protected, waivable=False)
        return
    revision = f" (revision {published.revision})" if published.revision else ""
    if local and local != published.digest:
        yield Objection(
            f"{name} at {declared.path} is {local[:19]}, but {published.digest[:19]} is published{revision}. "
            f"A stale copy would remove what was added since. Fetch the copy that {declared.source} "
            "describes; --allow waives only an input's age.",
            waivable=False,
        )
    limit = parse_duration(declared.max_age or "0")
    if not limit:
        return
    age = (now - published.published_at).total_seconds() if published.published_at else None
    if age is None or age < -_CLOCK_SKEW_SECONDS:
        given = "no published_at" if age is None else "a published_at in the future"
        yield cannot_check(
            f"{name} has a max_age, but {declared.source} gives {given}. Mend it, or pass: --allow inputs",
            protected,
        )
    elif age > limit:
        yield Objection(
            f"{name} was published {format_duration(age)} ago{revision}, over its max_age of "
            f"{declared.max_age}. Its publisher may have stopped. Publish it again, or pass: --allow inputs"
        )
