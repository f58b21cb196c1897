"""Applies reviewed plans on the default branch, and stops for a person where there is none to go by."""

import re
from collections.abc import Iterable, Sequence
from functools import partial
from typing import NamedTuple

from msgspec.structs import replace

from pulumi_pipeline.ci import plans
from pulumi_pipeline.ci.backlog import Backlog, Left, Merge, with_plan
from pulumi_pipeline.commands.ci_run import results
from pulumi_pipeline.commands.ci_run.job import Job
from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.model.errors import ExitCode, PipelineError
from pulumi_pipeline.model.ids import literal_pattern
from pulumi_pipeline.model.report import Report
from pulumi_pipeline.model.request import Selection
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.render import ci_comments
from pulumi_pipeline.render.ci_comments import Outcome
from pulumi_pipeline.repository.commits import is_shallow
from pulumi_pipeline.workspace.changes.attribution import DEEPEN

# When only these gates refuse, a new review is the cure.
_ABOUT_THE_REVIEW = {"approved", "destructive", "new-stack"}
_AFTER_A_FAILURE = "Run the merge's own job again, merge a fix, or start a job by hand for a new plan."
_PLAN_ID = re.compile(r"([0-9]{1,18})-[0-9a-f]{12}")


class _Stop(NamedTuple):
    """Steps that need a new review. `done` is the apply of the old plan, if there was one."""

    pull_requests: Sequence[int]
    reason: str
    steps: set[str]
    done: Report | None = None
    left: Left = "all"


def merge(job: Job) -> None:
    groups = _backlog(job).of_push(job.event.base)
    if not any(each.steps or each.unreviewed or each.deferred for group in groups for each in group):
        job.say("The push leaves nothing to apply.")
    _apply_all(job, groups)


def continue_roll_outs(job: Job) -> None:
    """Go on with what reviewed plans have left pending. An apply that failed waits for a person."""
    backlog, groups = _backlog(job), []
    found = backlog.of_schedule()
    for group in found:
        # A later merge may be the fix for an earlier one's failure.
        last = group[-1]
        if backlog.failed_since(last) or any(
            results.says_it_failed(job, each) for each in last.pull_requests
        ):
            failed = f"The apply of {_named(job, group)} failed, so it is left to a person."
            job.say(f"{failed} {_AFTER_A_FAILURE}", "warning")
        else:
            groups.append(group)
    reviewed = {step for group in found for each in group for step in each.steps}
    if others := sorted(backlog.pending(job.load().stacks) - reviewed):
        job.say(
            f"Pending with no reviewed plan: {some(others, 10)}. Start a job by hand for one.",
            "warning",
        )
    _apply_all(job, groups)


def manual(job: Job) -> None:
    """Apply the plan whose id the person gave. With none, preview what is pending and give that plan's id."""
    event = job.event
    if not event.plan:
        plan, advice = _plan_for_review(job, Selection(pending=True, downstream=True), ())
        job.count(plan)
        job.say(advice)
        job.add_to_summary(advice)
        return
    found = _PLAN_ID.fullmatch(event.plan)
    content = job.host.plan_of_run(int(found[1])) if found else None
    if not (found and content and plans.plan_id(found[1], content) == event.plan):
        raise PipelineError(
            f"There is no plan with the id {event.plan[:80]!r}. It may have expired, or been replaced.",
            "For a new plan, start this job with no id.",
        )
    kept = plans.decode(content)
    if not kept.report.ok:
        raise PipelineError(f"The preview that made {event.plan} failed.", "Fix it, and make a new plan.")
    kept = replace(kept, commit=job.git.run("rev-parse", "HEAD"), approvers=(event.actor or "someone",))
    # The schedule finds it here, if the apply leaves some of it waiting.
    job.keep(kept)
    given = Merge(commit=kept.commit, pull_requests=kept.pull_requests, approvers=kept.approvers, is_own=True)
    _apply_all(job, [[with_plan(given, kept.report)]])


def _backlog(job: Job) -> Backlog:
    if is_shallow(job.git):
        raise PipelineError("This clone is shallow, so what was merged can't be told.", DEEPEN)
    return Backlog(job.load(), job.host, job.event.default_branch, partial(results.read_left, job))


def _every_step(job: Job) -> set[str]:
    """List the steps, with the stacks that only the backend has, such as those under `removed`."""
    return set(Deployed.for_selection(job.load(), Selection(pending=True)).pipeline.index.steps)


def _numbers(merges: Iterable[Merge] | Iterable[_Stop]) -> list[int]:
    return list(dict.fromkeys(number for each in merges for number in each.pull_requests))


def _named(job: Job, group: Sequence[Merge]) -> str:
    return some(map(job.event.reference, _numbers(group)), 10) or group[-1].commit[:10]


def _apply_all(job: Job, groups: Iterable[Sequence[Merge]]) -> None:
    stops = []
    for group in groups:
        if group[0].plan is None:
            stop = _Stop(group[0].pull_requests, group[0].problem, set(group[0].unreviewed))
            stops += [stop] if stop.steps else []
        elif found := _apply(job, group):
            stops.append(found)
    if stops:
        _stop(job, stops)


def _apply(job: Job, group: Sequence[Merge]) -> _Stop | None:
    plan = plans.combined([each.plan for each in group if each.plan])
    numbers, approvers = _numbers(group), tuple(dict.fromkeys(by for each in group for by in each.approvers))
    deferred = {step for each in group for step in each.deferred} - {step.id for step in plan.steps}
    unseen = (
        f"The review couldn't preview {some(sorted(deferred))}, since a producer had to be applied first."
    )
    if not plan.steps:
        return _Stop(numbers, unseen, deferred, left="stacks") if deferred else None
    approved = f", approved by {some(approvers, 10)}" if approvers else ""
    job.say(f"Applying the plan of {_named(job, group)}{approved}.")
    result = job.run(
        replace(
            job.request("deploy"),
            approved=plan,
            pull_requests=tuple(map(job.event.reference, numbers)),
            approvers=approvers,
        )
    )
    unfinished = results.steps_left(job, plan, result)
    left = results.how_much(job, unfinished)
    if isinstance(result, PipelineError):
        if {step.id for step in plan.steps} - _every_step(job):
            return _Stop(numbers, f"The plan is stale. {result.message}", plans.to_apply(plan) | deferred)
    elif _is_stale(result):
        refused = {step.id for step in result.steps if step.status == "refused"}
        reason = "The plan is stale: the apply would now do more than was reviewed."
        return _Stop(numbers, reason, unfinished | refused | deferred, result, left)
    elif result.ok and deferred:
        return _Stop(numbers, unseen, unfinished | deferred, result, left)
    job.count(result)
    is_ok = isinstance(result, Report) and result.ok
    # The schedule finds a plan only by its stacks, so it can't go on with Python steps alone.
    has_failed = _has_failed(result) or (not is_ok and unfinished <= job.load().python.keys())
    comment = ci_comments.result_comment(job.event, approvers, result, has_failed=has_failed)
    if has_failed and job.event.kind == "schedule":
        comment += f"\nThe schedule won't try it again, even if that job is run again. {_AFTER_A_FAILURE}\n"
    _post(job, numbers, results.with_left(comment, "nothing" if is_ok and not unfinished else left))
    job.stop_if_interrupted()
    return None


def _refusing(report: Report) -> set[str]:
    return {gate.name for _, gate in report.all_gates() if gate.verdict == "refused"}


def _is_stale(report: Report) -> bool:
    return report.exit_code == ExitCode.REFUSED and _refusing(report) <= _ABOUT_THE_REVIEW


def _has_failed(result: Outcome) -> bool:
    """Say whether the apply failed. A refusal before it isn't a failure, since a hold or freeze may end."""
    if isinstance(result, PipelineError):
        return False
    was_refused_after = any(step.applied and step.status == "refused" for step in result.steps)
    return was_refused_after or result.exit_code in (ExitCode.FAILED, ExitCode.INTERRUPTED)


def _stop(job: Job, stops: Sequence[_Stop]) -> None:
    """Preview what is left, keep that plan, and say on each pull request how to apply it."""
    job.end_with(ExitCode.REFUSED)
    steps = sorted({step for stop in stops for step in stop.steps} & _every_step(job))
    selection = Selection(steps=tuple(map(literal_pattern, steps)), pending=not steps, downstream=True)
    plan, advice = _plan_for_review(job, selection, _numbers(stops))
    for stop in stops:
        whose = some(map(job.event.reference, stop.pull_requests), 10)
        job.say(f"The apply{f' of {whose}' if whose else ''} has stopped. {stop.reason}", "error")
        comment = ci_comments.stop_comment(job.event, [stop.reason], stop.done, plan, advice)
        _post(job, stop.pull_requests, results.with_left(comment, stop.left))
    job.say(advice, "warning")


def _plan_for_review(job: Job, selection: Selection, numbers: Iterable[int]) -> tuple[Outcome, str]:
    plan = job.run(replace(job.request("diff"), selection=selection, for_review=True))
    job.stop_if_interrupted()
    if not (isinstance(plan, Report) and plan.ok):
        return plan, "The new preview didn't succeed. Fix that, then start this job by hand for a new plan."
    if not plan.steps:
        return plan, "Nothing is pending."
    kept = plans.KeptPlan(commit=plan.commit or "", pull_requests=tuple(numbers), report=plan)
    return plan, ci_comments.how_to_go_on(job.event, job.keep(kept))


def _post(job: Job, numbers: Iterable[int], comment: str) -> None:
    """Comment on these pull requests. A failed post only warns, since the apply decides the exit code."""
    for number in numbers:
        if error := job.comment(number, comment):
            job.say(f"The result wasn't posted. {error.message} {error.hint}", "warning")
