"""What a scan reports. None of these values holds a secret."""

from collections.abc import Iterable
from typing import NamedTuple

from pulumi_pipeline.model.grouping import grouped

MASK = "********"
MESSAGE_PATH = "(message)"
MOST_FINDINGS_PER_FILE = 1000


class Repeat(NamedTuple):
    """Another place that has a finding's value."""

    path: str
    line: int
    column: int
    commit: str | None


class Finding(NamedTuple):
    path: str
    line: int  # 0 for a finding in the file's name
    column: int
    rule: str
    summary: str
    masked: str
    where: str  # "content", "name" or "message"
    commit: str | None = None
    fix: str | None = None  # for a finding in a Pulumi program or config
    times: int = 1  # how often the value occurs, including places past a file's limit
    repeats: tuple[Repeat, ...] = ()
    value_id: int = 0  # equal for equal values within one command, and never shown


class LeakReport(NamedTuple):
    findings: tuple[Finding, ...]
    scanned: int
    skipped_binary: int
    excluded: int
    commits: int
    truncated: tuple[str, ...]  # paths with more different values than are listed


def with_repeats_merged(findings: Iterable[Finding]) -> tuple[Finding, ...]:
    """Keep each value's first finding, with a count and its other places, so that it can't bury the rest.

    Findings that need different fixes, as in two stack files, stay apart.
    """
    groups = grouped(((each.rule, each.value_id, each.fix), each) for each in findings)
    return tuple(
        first._replace(
            times=sum(each.times for each in (first, *rest)),
            repeats=tuple(Repeat(each.path, each.line, each.column, each.commit) for each in rest),
        )
        for first, *rest in groups.values()
    )
