"""What `history` shows: a heading for each run, and under it its steps and its waivers."""

from collections.abc import Iterator

from pulumi_pipeline.deployed.runs import Run, Runs, RunStep
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.wording import count, some
from pulumi_pipeline.render.lines import Line, Part, paragraph, table
from pulumi_pipeline.repository.holds import clock_time

_STYLES = {"ok": "green", "running": "cyan", "first phase": "yellow"}
# Past this, the steps that went well and changed nothing share a line.
_MOST_QUIET_STEPS = 3


def history_lines(runs: Runs, width: int | None) -> Iterator[Line]:
    if not runs.runs:
        yield "No runs."
    for number, run in enumerate(runs.runs):
        if number:
            yield ""
        yield from _run(run, width)
    for error, steps in grouped((error, step) for step, error in runs.errors.items()).items():
        yield ""
        yield from paragraph(f"Couldn't read the history of {some(steps)}", width, style="bold red")
        yield from paragraph(error, width, "  ")


def _run(run: Run, width: int | None) -> Iterator[Line]:
    who = f" by {run.by}" if run.by else "" if run.marked else " with bare Pulumi"
    yield [(run.id, "bold yellow"), "  ", clock_time(run.time), "  ", (run.action, "bold"), who]
    if origin := _origin(run):
        yield from paragraph(origin, width, "  ", "dim")
    if run.pull_requests or run.approvers:
        approved = f"approved by {some(run.approvers, 10)}" if run.approvers else "with no approval"
        merged = f"for {some(run.pull_requests, 10)}, " if run.pull_requests else ""
        yield from paragraph(f"{merged}{approved}", width, "  ", "dim")
    quiet = [step for step in run.steps if step.result == "ok" and not step.changes]
    quiet = quiet if len(quiet) > _MOST_QUIET_STEPS else []
    shown = [step for step in run.steps if step not in quiet]
    for step, row in zip(shown, table([_row(run, step) for step in shown], "  "), strict=True):
        yield row
        if step.to_delete:
            left = f"A cutover, which left {step.to_delete} for its second phase to delete."
            yield from paragraph(left, width, "    ", "yellow")
    if quiet:
        yield from paragraph(f"No changes in {some(step.id for step in quiet)}", width, "  ", "dim")
    for waiver in run.waived:
        where = f" for {some(waiver.steps)}" if len(waiver.steps) < len(run.steps) else ""
        said = f"WAIVED {waiver.gate}{where}: {waiver.why or 'no reason was given'}"
        yield from paragraph(said, width, "  ", "magenta")


def _origin(run: Run) -> str:
    """Say where the files came from. The commit's author is named only if nobody recorded who ran it."""
    origin = " at ".join(filter(None, (run.branch, run.commit and run.commit[:7])))
    author = f" ({run.author}'s commit)" if run.author and not run.by else ""
    edits = ", with uncommitted changes" if any(step.dirty for step in run.steps) else ""
    return f"{'to' if run.action == 'revert' else 'from'} {origin}{author}{edits}" if origin else ""


def _row(run: Run, step: RunStep) -> list[Part]:
    facts = [count(number, op) for op, number in step.changes.items()] or ["no changes"]
    facts += ["with --target"] * step.targeted
    facts += [f"at {step.commit[:7]}"] if step.commit and not run.commit else []
    return [(step.id, "bold"), (step.result, _STYLES.get(step.result, "bold red")), ", ".join(facts)]
