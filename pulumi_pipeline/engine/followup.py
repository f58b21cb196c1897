"""After a deploy: what is left for a person to do."""

import shlex
from contextlib import suppress

from pulumi_pipeline.engine.state import RunState
from pulumi_pipeline.model.errors import StepStopped
from pulumi_pipeline.model.wording import command, count, some
from pulumi_pipeline.repository.commits import uncommitted


def note_files_to_commit(run: RunState) -> None:
    git = run.pipeline.git
    # A personal stack's file may be git-ignored.
    files = (
        sorted({entry.path for entry in uncommitted(git)} & set(run.keyed_files))
        if git and run.keyed_files
        else []
    )
    if files:
        run.notes.append(
            f"Creating a stack adds a salt or key to its file. Commit {count(len(files), 'file')}: "
            + shlex.join(["git", "add", *files])
        )


def note_what_is_behind(run: RunState) -> None:
    if run.request.action != "deploy":
        return
    behind: set[str] = set()
    unread: set[str] = set()
    applied = {job.id for job in run.jobs.values() if job.done and job.status != "failed"}
    outside = [stack for stack in run.pipeline.stacks.values() if stack.id not in applied]
    with suppress(StepStopped):
        for job in run.jobs.values():
            if job.done and job.done.output_changes.names and not job.is_new:
                for step, problem in run.knowledge.deployed.consumers(job.id, outside).items():
                    (unread if problem else behind).add(step)
    if behind:
        steps = sorted(behind)
        mend = (
            command("deploy", steps, "--downstream")
            if len(steps) <= 8
            else command("deploy", (), "--pending")
        )
        run.notes.append(f"Now behind, with outputs that this run changed: {some(steps, 8)}. Run: {mend}")
    if unread:
        run.notes.append(
            f"Outputs changed, and these may be behind, but can't be read: {some(sorted(unread))}."
        )
