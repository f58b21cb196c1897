"""The comments and issues that `ci-run` writes. Each opens with a marker, by which a later job finds it."""

import hashlib
from collections.abc import Collection, Iterable, Sequence

from pulumi_pipeline.ci.events import Event
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.report import Report
from pulumi_pipeline.model.wording import command, count, some
from pulumi_pipeline.render.markdown.comment import COMMENT_LIMIT, markdown
from pulumi_pipeline.render.markdown.text import clip, clip_middle, code, fenced, folded, prose, table
from pulumi_pipeline.render.phrases import outcome
from pulumi_pipeline.render.views.outputs import bare
from pulumi_pipeline.views.outputs import Outputs

PLAN_MARKER = "<!-- pulumi-pipeline/1 plan -->"
RESULT_MARKER = "<!-- pulumi-pipeline/1 result -->"
# A schedule tries no apply again whose comment opens with this.
FAILED_MARKER = f"{RESULT_MARKER}\n<!-- failed -->"
DRIFT_MARKER = "<!-- pulumi-pipeline/1 drift "

_MOST_NAMED = 20
_SIDE_LIMIT = 12_000

Outcome = Report | PipelineError


def _length(text: str) -> int:
    return len(text.encode("utf-16-le", errors="replace")) // 2


def _joined(*blocks: str) -> str:
    return "\n\n".join(block.strip("\n") for block in blocks if block) + "\n"


def _around(before: Sequence[str], result: Outcome | None, failed: str, after: Sequence[str]) -> str:
    """Put a report between other blocks, in the room that they leave."""
    room = COMMENT_LIMIT - _length(_joined(*before, *after))
    return _joined(*before, _shown(result, failed, room), *after)


def _shown(result: Outcome | None, failed: str, limit: int) -> str:
    if isinstance(result, PipelineError):
        return f"### ❌ {failed}\n\n{fenced(clip_middle(str(result), 3000))}"
    return markdown(result, limit) if result else ""


def _names(names: Iterable[str]) -> str:
    return some((code(clip(name, 200)) for name in names), _MOST_NAMED)


def _job(event: Event) -> str:
    return f"[The job's log]({event.run_url})"


def gate_warning(event: Event, paths: Collection[str]) -> str:
    if not paths:
        return ""
    return (
        f"> [!WARNING]\n> **This {event.noun} changes what sets the gates:** {_names(sorted(paths))}. "
        "It is judged by its own version of them, so read that change first."
    )


def plan_comment(event: Event, gate_files: Collection[str], plan: Outcome, sandbox: str = "") -> str:
    failed = f"There is no plan for {code(event.head[:10])}"
    return _around([PLAN_MARKER, gate_warning(event, gate_files)], plan, failed, [sandbox, _job(event)])


def fork_comment(event: Event, gate_files: Collection[str], steps: Collection[str], leaks: int) -> str:
    return _joined(
        PLAN_MARKER,
        gate_warning(event, gate_files),
        "### There is no plan",
        prose(why_a_fork_has_no_plan(event)),
        f"It changes {_names(steps)}." if steps else "It changes no step.",
        f"❌ The leak canary has {count(leaks, 'finding')}." if leaks else "The leak canary found nothing.",
        _job(event),
    )


def why_a_fork_has_no_plan(event: Event) -> str:
    return (
        f"This {event.noun} comes from a fork. A preview would run its code with credentials, so there is "
        "none. For a plan, a maintainer can push its commits to a branch of this repository. If it is merged "
        "as it is, the apply stops and asks for a review."
    )


def sandbox_section(name: str, result: Outcome, outputs: Outputs | None) -> str:
    heading = f"#### Sandbox {code(name)}"
    if not (isinstance(result, Report) and result.ok):
        return _joined(heading, _shown(result, "It wasn't deployed", _SIDE_LIMIT))
    steps = outputs.steps if outputs else ()
    rows = [
        [code(clip(step.id, 200)), code(clip(output, 100)), code(clip(bare(value), 300))]
        for step in steps
        for output, value in step.outputs.items()
    ]
    shown = rows[:200]
    while _length(text := table(["Step", "Output", "Value"], shown)) > _SIDE_LIMIT:
        shown = shown[: len(shown) * 3 // 4]
    is_whole = len(shown) == len(rows) and not any(step.error for step in steps)
    rest = "" if is_whole else f"For the other outputs, run {code(command('outputs', (), sandbox=name))}."
    return _joined(heading, prose(outcome(result)), text, rest)


def result_comment(event: Event, approvers: Collection[str], result: Outcome, *, has_failed: bool) -> str:
    approved = f"The plan was approved by {_names(approvers)}." if approvers else ""
    is_waiting = isinstance(result, Report) and any(step.status == "deferred" for step in result.steps)
    ending = ""
    if has_failed:
        ending = "Nothing tries it again by itself. Fix the cause, then run the job again, or merge a fix."
    elif isinstance(result, Report) and not result.ok:
        ending = "The schedule tries it again, within the same plan."
    elif is_waiting:
        ending = "The schedule continues what is deferred, within the same plan."
    marker = FAILED_MARKER if has_failed else RESULT_MARKER
    return _around([marker], result, "Nothing was applied", [ending, f"{approved} {_job(event)}".strip()])


def how_to_go_on(event: Event, plan_id: str) -> str:
    start = (
        f"run this workflow by hand on {event.default_branch}, with the input `plan` set to `{plan_id}`"
        if event.system == "github"
        else f"run a new pipeline on {event.default_branch}, with the variable `PLAN` set to `{plan_id}`"
    )
    return f"To go on, read the new plan. If it is right, {start}."


def stop_comment(
    event: Event, reasons: Sequence[str], done: Report | None, left: Outcome, advice: str
) -> str:
    before = [RESULT_MARKER, "### ⏸️ The apply has stopped, and needs a person"]
    before += [prose(clip(reason, 1000)) for reason in reasons[:5]]
    before.append(prose(advice))
    if done:
        before.append(folded("What the reviewed plan came to", markdown(done, _SIDE_LIMIT)))
    return _around(before, left, "There is no new plan", [_job(event)])


def drift_marker(step: str) -> str:
    """A digest stands for the step's id, which could end the HTML comment."""
    return f"{DRIFT_MARKER}{hashlib.sha256(step.encode(errors='replace')).hexdigest()[:16]} -->"


def drift_issue(step: str, report: Report) -> tuple[str, str]:
    """Return the title and the body. `report` has only this step."""
    repair = code(command("deploy", [step], "--refresh"))
    advice = (
        f"To undo the drift, run {repair}. To keep it, change the program to match, and run the same. "
        "This issue closes when a scheduled check finds no drift."
    )
    return f"Drift in {code(clip(step, 200))}", _around([drift_marker(step)], report, "", [advice])
