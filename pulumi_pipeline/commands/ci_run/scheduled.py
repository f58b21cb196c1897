"""A scheduled job: it continues roll-outs, destroys expired sandboxes, and keeps an issue for each drift."""

from msgspec.structs import replace

from pulumi_pipeline.ci.plans import narrowed
from pulumi_pipeline.commands.ci_run.applying import continue_roll_outs
from pulumi_pipeline.commands.ci_run.job import Job
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.report import Report
from pulumi_pipeline.render.ci_comments import DRIFT_MARKER, drift_issue, drift_marker


def schedule(job: Job) -> None:
    """Do all three parts, even if one of them fails."""
    job.load()
    for part in (continue_roll_outs, _destroy_expired, _check_drift):
        error = attempt(lambda: part(job))  # noqa: B023
        if isinstance(error, PipelineError):
            job.say(f"{error.message} {error.hint}", "error")
            job.count(error)
        job.stop_if_interrupted()


def _destroy_expired(job: Job) -> None:
    job.count(job.run(replace(job.request("destroy"), expired=True, yes=True)))


def _check_drift(job: Job) -> None:
    report = job.run(job.request("drift"))
    job.count(report)
    if isinstance(report, Report) and not report.interrupted:
        update_issues(job, report)


def update_issues(job: Job, report: Report) -> None:
    """Open, update and close the issues. A stack that couldn't be checked keeps the issue that it has."""
    ours = (each for each in job.host.own_issues() if each.body.startswith(DRIFT_MARKER))
    issues = grouped((each.body.partition("\n")[0].strip(), each) for each in sorted(ours))
    for step in report.steps:
        existing = issues.pop(drift_marker(step.id), [])
        if step.has_drifted:
            # The time and the commit are left out, or every check would edit the issue.
            title, body = drift_issue(
                step.id, replace(narrowed(report, {step.id}), seconds=0, commit=None, notes=(), ok=False)
            )
            if not existing or existing[0].body.strip() != body.strip():
                job.host.write_issue(title, body, existing[0].id if existing else None)
            for extra in existing[1:]:
                job.host.close_issue(extra.id, f"This repeats #{existing[0].id}.")
        elif step.status in ("ok", "skipped"):  # One that is skipped is not in the backend.
            for issue in existing:
                job.host.close_issue(issue.id, "The drift has gone.")
    known = {drift_marker(step) for step in job.load().index.steps}
    for issue in (each for marker, found in issues.items() if marker not in known for each in found):
        job.host.close_issue(issue.id, "This stack is no longer a step of the repository.")
