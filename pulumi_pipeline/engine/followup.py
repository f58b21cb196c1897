"""After a deploy: what is left for a person to do."""

import shlex
from collections.abc import Iterator

from pulumi_pipeline.engine.state import RunState
from pulumi_pipeline.model.errors import PipelineError, StepStopped
from pulumi_pipeline.model.wording import command, count, some
from pulumi_pipeline.repository.commits import uncommitted

_MOST_STEPS_NAMED = 8


def follow_up(run: RunState) -> None:
    """It never raises: the run has changed things, and must give its report."""
    for notes in (_files_to_commit, _consumers_behind) if run.request.action == "deploy" else ():
        try:
            run.notes += notes(run)
        except StepStopped:
            return
        except (PipelineError, OSError) as error:
            run.notes.append(f"What is left to do can't be told: {error}")


def _files_to_commit(run: RunState) -> Iterator[str]:
    git = run.pipeline.git
    # A personal stack's file may be git-ignored.
    edited = {entry.path for entry in uncommitted(git)} if git and run.keyed_files else set()
    if files := sorted(edited.intersection(run.keyed_files)):
        add = shlex.join(["git", "add", *files])
        yield f"Creating a stack adds a salt or key to its file. Commit {count(len(files), 'file')}: {add}"


def _consumers_behind(run: RunState) -> Iterator[str]:
    done = [job for job in run.jobs.values() if job.done]
    changed = [job.id for job in done if job.done and job.done.output_changes.names and not job.is_new]
    if not changed:
        return
    deployed, stacks = run.deployed.edges, run.pipeline.stacks
    applied = {job.id for job in done if job.status != "failed"}
    # Only where `ignore_edges` drops an edge can a consumer in the run have gone first.
    in_doubt = stacks.keys() if run.pipeline.config.ignore_edges else stacks.keys() - applied
    readers, unread = deployed.readers(run.within_reach(in_doubt))
    behind = sorted(
        {
            step
            for producer in changed
            for step in readers.get(producer, ())
            if step not in applied
            or (producer not in run.graph.producers(step) and producer in deployed.behind(stacks[step]))
        }
    )
    if behind:
        few = len(behind) <= _MOST_STEPS_NAMED
        mend = command("deploy", behind, "--downstream") if few else command("deploy", (), "--pending")
        names = some(behind, _MOST_STEPS_NAMED)
        yield f"Now behind, with outputs that this run changed: {names}. Run: {mend}"
    if unread:
        yield f"Outputs changed, and these may be behind, but can't be read: {some(sorted(unread))}."
