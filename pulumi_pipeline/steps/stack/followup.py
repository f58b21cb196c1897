"""After a deploy: what is left for a person to do."""

import shlex
from collections.abc import Iterator

from pulumi_pipeline.model.errors import PipelineError, StepStopped
from pulumi_pipeline.model.wording import command, count, some
from pulumi_pipeline.repository.commits import uncommitted
from pulumi_pipeline.repository.holds import clock_time
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Snapshot

_MOST_STEPS_NAMED = 8


def follow_up(context: RunContext, run: Snapshot) -> Iterator[str]:
    """Yield notes on what a deploy has left to do. It never raises, since the run must give its report."""
    if unused := sorted(context.created - {step.id for step in run.steps.values() if step.applied}):
        yield f"Created in the backend, but not deployed: {some(unused)}."
    for notes in (_files_to_commit(context), _consumers_behind(context, run), _expiry(context, run)):
        try:
            yield from notes
        except StepStopped:
            return
        except (PipelineError, OSError) as error:
            yield f"What is left to do can't be told: {error}"


def _expiry(context: RunContext, run: Snapshot) -> Iterator[str]:
    applied = [step.id for step in run.steps.values() if step.applied]
    copy = context.pipeline.stacks[applied[0]].sandbox if applied and context.request.sandbox else None
    if copy and copy.record.until:
        yield f"The sandbox {copy.record.sandbox} expires at {clock_time(copy.record.until)}."
    elif copy:
        destroy = command("destroy", (), sandbox=copy.record.sandbox)
        yield f"With no --until, the sandbox stays until you run: {destroy}"


def _files_to_commit(context: RunContext) -> Iterator[str]:
    git, keyed = context.pipeline.git, context.work_tree.gained_keys
    # A personal stack's file may be git-ignored.
    if git and keyed and (files := sorted(keyed & {entry.path for entry in uncommitted(git)})):
        add = shlex.join(["git", "add", *files])
        yield f"Creating a stack adds a salt or key to its file. Commit {count(len(files), 'file')}: {add}"


def _consumers_behind(context: RunContext, run: Snapshot) -> Iterator[str]:
    """Yield a note on the consumers that haven't been applied with the outputs that the run changed."""
    changed = [
        step.id
        for step in run.steps.values()
        if step.applied and step.applied.plan.output_changes.names and not step.planned.new_stack_in
    ]
    if not changed or context.request.in_sandbox:
        return
    edges, stacks = context.deployed.edges, context.pipeline.stacks
    applied = {step.id for step in run.steps.values() if step.applied and step.state != "failed"}
    # The command that continues a failed run takes these.
    has_failed = any(step.state in ("failed", "cancelled") for step in run.steps.values())
    unfinished = run.steps.keys() - applied if has_failed else set()
    # Only where `ignore_edges` drops an edge can a consumer in the run have gone first.
    in_doubt = stacks.keys() if context.pipeline.config.ignore_edges else stacks.keys() - applied
    readers, unread, asked, _ = edges.readers(
        [*context.within_reach(in_doubt), *context.without_files.stacks]
    )
    behind = sorted(
        {
            step
            for producer in changed
            for step in readers.get(producer, ())
            if step not in applied
            or (producer not in run.graph.producers(step) and producer in edges.behind(asked[step]))
        }
        - unfinished
    )
    if behind:
        # `--pending` takes only the stacks that a file or the config names.
        few = len(behind) <= _MOST_STEPS_NAMED or not stacks.keys() - context.pipeline.unnamed >= set(behind)
        fix = command("deploy", behind, "--downstream") if few else command("deploy", (), "--pending")
        yield f"Now behind, with outputs that this run changed: {some(behind, _MOST_STEPS_NAMED)}. Run: {fix}"
    if unread:
        yield f"Outputs changed, and these may be behind, but can't be read: {some(sorted(unread))}."
