"""A leak report as plain text or JSON. Plain, because a commit hook can't wait for Rich to load."""

from itertools import groupby

from pulumi_pipeline.leaks.findings import MOST_FINDINGS_PER_FILE, Finding, LeakReport
from pulumi_pipeline.model.redaction import printable


def leaks_as_json(report: LeakReport) -> str:
    import json

    findings = [finding._asdict() for finding in report.findings]
    return json.dumps({"schema": 1, "ok": not findings, **report._asdict(), "findings": findings}, indent=2)


def leaks_as_text(report: LeakReport) -> str:
    lines: list[str] = []
    for fix, findings in groupby(report.findings, lambda finding: finding.fix):
        lines += map(_line, findings)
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


def _shown(text: str) -> str:
    return printable(text).replace("\n", "\\n")


def _counted(number: int, noun: str) -> str:
    return f"{number} {noun}{'' if number == 1 else 's'}"
