"""What `doctor` shows: a line for each check, then each finding with its fix."""

from collections.abc import Iterator

from pulumi_pipeline.model.wording import count
from pulumi_pipeline.render.lines import Line, paragraph
from pulumi_pipeline.views.doctor.findings import Check, Diagnosis

_VERDICTS = {
    "ok": ("ok", "green"),
    "problem": ("PROBLEM", "bold red"),
    "unchecked": ("UNCHECKED", "yellow"),
}
_MOST_FINDINGS = 20


def doctor_lines(diagnosis: Diagnosis, width: int | None) -> Iterator[Line]:
    for check in diagnosis.checks:
        yield from _check(check, width)
    verdicts = [[finding.verdict for finding in check.findings] for check in diagnosis.checks]
    problems = sum(each.count("problem") for each in verdicts)
    unfinished = sum("unchecked" in each for each in verdicts)
    found = count(problems, "problem") if problems else "No problem"
    caveat = f", and {count(unfinished, 'check')} couldn't be completed" if unfinished else ""
    yield ""
    yield [(f"{found} found{caveat}.", "bold green" if diagnosis.ok else "bold red")]


def _check(check: Check, width: int | None) -> Iterator[Line]:
    word, style = _VERDICTS[check.verdict]
    yield [(word, style), " " * (11 - len(word)), (check.name, "bold")]
    if check.detail:
        yield from paragraph(check.detail, width, " " * 11, "dim")
    for finding in check.findings[:_MOST_FINDINGS]:
        doubt = "" if finding.verdict == check.verdict else "Unchecked: "
        yield from paragraph(doubt + finding.message, width, "  ")
        if finding.mend:
            yield from paragraph(finding.mend, width, "    ")
        if finding.command:
            yield ["      ", (finding.command, "bold")]
    if len(check.findings) > _MOST_FINDINGS:
        yield f"  And {len(check.findings) - _MOST_FINDINGS:,} more, which --json lists."
