"""The events before a merge: a pull request, a fork's, a merge queue, and a pull request that is closed."""

import logging
import sys

from msgspec.structs import replace

from pulumi_pipeline.ci.gate_files import gate_edits
from pulumi_pipeline.ci.hosts.host import HostError
from pulumi_pipeline.ci.plans import KeptPlan
from pulumi_pipeline.commands.ci_run.job import Job
from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.leaks.scans import scan_range
from pulumi_pipeline.model.errors import ExitCode, PipelineError, attempt
from pulumi_pipeline.model.ids import matches, stack_of
from pulumi_pipeline.model.report import Report
from pulumi_pipeline.model.request import Selection
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.render import ci_comments
from pulumi_pipeline.render.ci_comments import Outcome
from pulumi_pipeline.render.terminal.ci_logs import screen_for
from pulumi_pipeline.render.views.leaks import leaks_as_text
from pulumi_pipeline.sandboxes.search import find_sandboxes
from pulumi_pipeline.views.listing import View
from pulumi_pipeline.views.outputs import deployed_outputs
from pulumi_pipeline.workspace.changes.attribution import find_base

SANDBOX_LABEL = "sandbox:"


def pull_request(job: Job) -> None:
    """Preview, keep the plan, and comment. The comment goes up before a sandbox, which may take long."""
    event, edits = job.event, _gate_edits(job)
    plan = _preview(job)
    if isinstance(plan, Report):
        job.keep(KeptPlan(commit=event.head, pull_requests=(event.number,), gate_edits=edits, report=plan))
        plan = replace(plan, commit=event.head)
    if _is_outdated(job):
        return
    has_news = bool(edits) or isinstance(plan, PipelineError) or bool(plan.steps or plan.notes)
    error = job.comment(
        event.number, ci_comments.plan_comment(event, edits, plan), only_to_replace=not has_news
    )
    stacks = [
        label.removeprefix(SANDBOX_LABEL).strip() for label in event.labels if label.startswith(SANDBOX_LABEL)
    ]
    if stacks and isinstance(plan, Report) and plan.ok:
        section = _deploy_sandbox(job, plan, stacks)
        if not _is_outdated(job):
            error = job.comment(event.number, ci_comments.plan_comment(event, edits, plan, section))
    if error:
        # An older plan may still show on the pull request, so this check must not be green.
        job.say(f"The plan wasn't posted, so read it in this job. {error.message} {error.hint}", "error")
        job.end_with(ExitCode.FAILED)


def merge_queue(job: Job) -> None:
    _gate_edits(job)
    _preview(job)


def fork(job: Job) -> None:
    """Check the config, list the steps that change, and look for leaks. None of it needs a backend."""
    event, edits = job.event, _gate_edits(job)
    job.say(ci_comments.why_a_fork_has_no_plan(event), "warning")
    steps = sorted(View(Deployed(job.load()), Selection(changed=True, since=event.base)).choice.why)
    job.say(f"It changes {some(steps, 20)}." if steps else "It changes no step.")
    leaks = scan_range(job.git.root, f"{find_base(job.git, event.base)[0]}..HEAD")
    screen_for(sys.stdout).show(leaks_as_text(leaks).split("\n"))
    job.end_with(ExitCode.FAILED if leaks.findings else ExitCode.DONE)
    comment = ci_comments.fork_comment(event, edits, steps, len(leaks.findings))
    job.add_to_summary(comment)
    # As a rule a fork's job may not comment, so that is no news.
    job.comment(event.number, comment, only_to_replace=not (steps or edits))


def closed(job: Job) -> None:
    job.count(job.run(replace(job.request("destroy"), sandbox=job.event.sandbox, yes=True)))


def _gate_edits(job: Job) -> dict[str, str]:
    """Find the edits to what sets the gates, and call them out in the log and the summary."""
    # Loading imports the modules that count. If it fails, the preview says why.
    pipeline = attempt(job.load)
    estate = None if isinstance(pipeline, PipelineError) else pipeline.estate
    edits = gate_edits(job.git, estate, find_base(job.git, job.event.base)[0], "HEAD")
    if edits:
        job.say(f"This changes what sets the gates: {some(sorted(edits), 20)}.", "warning")
        job.add_to_summary(ci_comments.gate_warning(job.event, edits))
    return edits


def _preview(job: Job) -> Outcome:
    selection = Selection(changed=True, since=job.event.base, downstream=True)
    plan = job.run(replace(job.request("diff"), selection=selection, for_review=True))
    job.count(plan)
    job.stop_if_interrupted()
    return plan


def _is_outdated(job: Job) -> bool:
    """Say whether the pull request has closed or has a newer commit. If the host won't say, it hasn't."""
    try:
        pull = job.host.pull_request(job.event.number)
    except HostError as error:
        logging.getLogger(__name__).debug("Took the pull request for current: %s", error.message)
        return False
    if pull.is_open and pull.head == job.event.head:
        return False
    job.say(
        f"The {job.event.noun} has a newer commit, or has ended. Its comment and sandbox stay as they are."
    )
    return True


def _deploy_sandbox(job: Job, plan: Report, stacks: list[str]) -> str:
    """Copy the changed stacks of these names and their consumers, and return the comment's section."""
    name, pipeline = job.event.sandbox, job.load()
    names = {stack_of(step) for step in pipeline.stacks} | {step.stack for step in plan.steps}
    result: Outcome
    if unknown := [
        each for each in stacks if not any(matches(f"*/{each}", f"any/{known}") for known in names)
    ]:
        result = PipelineError(
            f"The label {SANDBOX_LABEL}{unknown[0]} names no stack.", f"There are: {some(sorted(names), 10)}."
        )
        job.say(str(result), "error")
    else:
        selection = Selection(
            stacks=tuple(stacks), changed=True, since=job.event.base, downstream=True, within=tuple(stacks)
        )
        result = job.run(
            replace(job.request("deploy"), selection=selection, sandbox=name, until=job.sandbox_seconds)
        )
    job.count(result)
    outputs = None
    if isinstance(result, Report) and result.ok and result.steps:
        copies = [copy for each in find_sandboxes(pipeline.estate, name) for copy in each.copies]
        outputs = deployed_outputs(sorted(copies, key=lambda copy: copy.id), show_secrets=False, notes=())
    return ci_comments.sandbox_section(name, result, outputs)
