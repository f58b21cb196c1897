"""Where a run's stacks are in Pulumi Cloud: their organizations, and each update's page."""

import re

from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.report import Report, StepReport
from pulumi_pipeline.model.wording import some

# A report may come from another job's file, so nothing else is made a link.
_ADDRESS = re.compile(r"https?://[A-Za-z0-9._:/%~-]+")


def organizations(report: Report) -> str:
    """A sentence, or nothing on a self-managed backend. Steps outside the commonest one are named."""
    steps = grouped((step.organization, step.id) for step in report.steps if step.organization)
    if not steps:
        return ""
    commonest, *others = sorted(steps, key=lambda name: (-len(steps[name]), name))
    exceptions = "; ".join(f"{some(steps[name], 20)} in {name}" for name in others)
    return f"In the organization {commonest}{f', but for {exceptions}' if others else ''}."


def page_of(step: StepReport) -> str:
    return step.url if step.url and _ADDRESS.fullmatch(step.url) else ""
