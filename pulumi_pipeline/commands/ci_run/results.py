"""Records in a pull request's result comment how much of its plan is left, and reads that back.

No stack's history says whether a Python step has run or a preview has failed, so later jobs ask the comment.
It also spares them from fetching the reviews and the plan of every merge that is finished.
"""

from pulumi_pipeline.ci import plans
from pulumi_pipeline.ci.backlog import Left, tied_python_steps
from pulumi_pipeline.commands.ci_run.job import Job
from pulumi_pipeline.model.errors import attempt
from pulumi_pipeline.model.report import Report
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.render.ci_comments import FAILED_MARKER, RESULT_MARKER, Outcome
from pulumi_pipeline.rollout.standing import demands_on, standing

# Comments keep these lines, so they must not change.
_LINES: dict[Left, str] = {"nothing": "<!-- left: nothing -->", "stacks": "<!-- left: stacks -->"}


def steps_left(job: Job, plan: Report, result: Outcome) -> set[str]:
    """Return the plan's steps that an apply didn't finish, including the stacks that still bake."""
    if not isinstance(result, Report):
        return plans.to_apply(plan)
    pipeline, inventory = job.load(), Inventory()

    def is_baking(step: str) -> bool:
        stack = pipeline.stacks.get(step)
        if stack is None or not demands_on(pipeline.config, stack).bake:
            return False
        return attempt(lambda: standing(pipeline.config, inventory, stack).is_proven) is not True

    ended = {
        step.id
        for step in result.steps
        if step.status in ("ok", "skipped") and (result.ok or step.applied) and not is_baking(step.id)
    }
    return (plans.to_apply(plan) | {step.id for step in result.steps if step.status == "deferred"}) - ended


def how_much(job: Job, left: set[str]) -> Left:
    """Say whether these steps are only stacks and the Python steps that run with them."""
    pipeline = job.load()
    python = left & pipeline.python.keys()
    return "all" if python - tied_python_steps(pipeline, left - python, python) else "stacks"


def with_left(comment: str, left: Left) -> str:
    return f"{comment}\n{_LINES[left]}\n" if left in _LINES else comment


def read_left(job: Job, number: int) -> Left:
    """Read what `with_left` wrote. With no result on the pull request, no job has applied any of its plan."""
    last_lines = {body.rstrip().rpartition("\n")[2] for body in _results(job, number)}
    return next((left for left, line in _LINES.items() if last_lines == {line}), "all")


def says_it_failed(job: Job, number: int) -> bool:
    return any(body.startswith(FAILED_MARKER) for body in _results(job, number))


def _results(job: Job, number: int) -> list[str]:
    return [each.body for each in job.host.own_comments(number) if each.body.startswith(RESULT_MARKER)]
