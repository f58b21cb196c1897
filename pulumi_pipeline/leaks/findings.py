"""What a scan reports. None of these values holds a secret."""

from typing import NamedTuple

MASK = "********"
MESSAGE_PATH = "(message)"
MOST_FINDINGS_PER_FILE = 1000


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


class LeakReport(NamedTuple):
    findings: tuple[Finding, ...]
    scanned: int
    skipped_binary: int
    excluded: int
    commits: int
    truncated: tuple[str, ...]  # paths with more findings than are listed
