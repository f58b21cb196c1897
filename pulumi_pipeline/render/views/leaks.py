"""A leak report as plain text or JSON. Plain, because a commit hook can't wait for Rich to load."""

import json
from itertools import groupby

from pulumi_pipeline.leaks.findings import MOST_FINDINGS_PER_FILE, Finding, LeakReport
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.redaction import printable

_MOST_SHOWN = 5


def leaks_as_json(report: LeakReport) -> str:
    findings = list(map(_as_data, report.findings))
    return json.dumps({"schema": 1, "ok": not findings, **report._asdict(), "findings": findings}, indent=2)


def _as_data(finding: Finding) -> dict[str, object]:
    data = {name: value for name, value in finding._asdict().items() if name not in ("times", "value_id")}
    return data | {"count": finding.times, "repeats": [repeat._asdict() for repeat in finding.repeats]}


def leaks_as_text(report: LeakReport) -> str:
    lines: list[str] = []
    for fix, findings in groupby(report.findings, lambda finding: finding.fix):
        for finding in findings:
            lines += [_line(finding), *_repeat_lines(finding)]
        if fix:
            lines.append(f"  {_shown(fix)}")
    lines += [
        f"{_shown(path)}: only its first {MOST_FINDINGS_PER_FILE} findings are listed."
        for path in report.truncated
    ]
    return "\n".join([*lines, *([""] if lines else []), leaks_summary(report)])


def leaks_summary(report: LeakReport) -> str:
    """The counts, and what to do about any findings."""
    found = _counted(len(report.findings), "finding") if report.findings else "no findings"
    commits = f" of {_counted(report.commits, 'commit')}" if report.commits else ""
    summary = f"leak-canary: {found} in {_counted(report.scanned, 'file')}{commits}"
    if report.skipped_binary:
        summary += f", {_counted(report.skipped_binary, 'binary file')} skipped"
    if report.excluded:
        summary += f", {report.excluded} excluded"
    lines = [f"{summary}."]
    if report.findings:
        lines.append(
            "Remove each value. If one is no leak, put the comment `leak-canary: allow` on\n"
            "its line, or list it under leak_canary.allow in .pulumi-pipeline.yaml."
        )
    if any(finding.commit for finding in report.findings):
        lines.append(
            "A later commit doesn't take a value out of history: rewrite the commits named,\n"
            "with git rebase -i. Rotate any credential that was already pushed."
        )
    return "\n".join(lines)


def _line(finding: Finding) -> str:
    place = f"{_shown(finding.path)}:{finding.line}" if finding.line else _shown(finding.path)
    what = (
        f"{finding.summary}: {finding.masked}" if finding.line else f"{finding.summary}, in the file's name"
    )
    commit = f" (commit {finding.commit[:10]})" if finding.commit else ""
    return f"{place}: {_shown(finding.rule)}: {what}{commit}"


def _repeat_lines(finding: Finding) -> list[str]:
    """Say how often the value occurs, and where else: a line for each of the first few files."""
    if finding.times == 1:
        return []
    by_file = grouped(((each.path, each.commit), each.line) for each in finding.repeats)
    lines = [f"  It occurs {finding.times:,} times. Also in:"]
    for (path, commit), numbers in list(by_file.items())[:_MOST_SHOWN]:
        listed = ", ".join(str(number) for number in numbers[:_MOST_SHOWN] if number)
        place = f"{_shown(path)}:{listed}" if listed else _shown(path)
        more = ", ..." if len(numbers) > _MOST_SHOWN else ""
        lines.append(f"    {place}{more}{f' (commit {commit[:10]})' if commit else ''}")
    if len(by_file) > _MOST_SHOWN:
        lines.append(f"    and {_counted(len(by_file) - _MOST_SHOWN, 'more file')}, which --json lists")
    return lines


def _shown(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
