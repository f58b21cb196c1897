"""Finds the plan that stood when a pull request was approved."""

from pulumi_pipeline.ci.hosts.host import Approval, Artifact, Host, PullRequest
from pulumi_pipeline.ci.plans import KeptPlan, decode
from pulumi_pipeline.model.errors import PipelineError, attempt


def approved_plan(host: Host, pull: PullRequest) -> tuple[KeptPlan, tuple[str, ...]] | str:
    """Return the plan and the people who approved it, or a sentence that says why there is none.

    It is the last plan that was kept for the approved commit before the latest approval. Without an approval,
    the merge takes its place. An earlier approver is named only if the same plan stood for them.
    """
    if pull.is_fork:
        return "It came from a fork, which gets no plan."
    approvals = sorted(host.approvals(pull))
    assert pull.merged
    last = approvals[-1] if approvals else Approval(pull.merged, "", pull.head)
    if not last.commit:
        return "The commit that was approved no longer exists."
    artifacts = sorted(host.previews(pull, last.commit), key=lambda each: each.time, reverse=True)
    act, commit = "approval" if approvals else "merge", last.commit[:10]
    for artifact in (each for each in artifacts if each.time < last.time):
        if artifact.read is None:
            return f"The preview of {commit} was run again after the {act}, which replaced its plan."
        plan = _plan_in(artifact, pull, last.commit)
        if isinstance(plan, PipelineError):
            return f"{plan.message} {plan.hint}"
        if plan and not plan.report.ok:
            return f"The preview of {commit} had failed at the {act}."
        if plan:
            same = (each for each in approvals if each.commit == last.commit and each.time > artifact.time)
            return plan, tuple(each.by for each in same)
    if any(_plan_in(each, pull, last.commit) for each in artifacts if each.time >= last.time):
        return f"The plan of {commit} was made after the {act}, so nobody has approved it."
    return f"No plan of {commit} was kept before the {act}, or it has expired."


def _plan_in(artifact: Artifact, pull: PullRequest, commit: str) -> KeptPlan | PipelineError | None:
    content = artifact.read() if artifact.read else None
    if content is None:
        return None
    plan = attempt(lambda: decode(content))
    is_another = isinstance(plan, KeptPlan) and (plan.commit, plan.pull_requests) != (commit, (pull.number,))
    return None if is_another else plan
