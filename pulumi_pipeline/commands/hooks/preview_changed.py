"""`preview-changed`: a diff of the steps that a push changes, and of the consumers that they affect."""

import os
import sys
from collections.abc import Iterator

from msgspec.structs import replace

from pulumi_pipeline.commands.boundary import guarded
from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.hooks.environment import restore_environment
from pulumi_pipeline.commands.requests import request_of
from pulumi_pipeline.commands.verbs.action import perform
from pulumi_pipeline.model.errors import ExitCode, PipelineError, did_you_mean
from pulumi_pipeline.model.ids import stack_of
from pulumi_pipeline.model.report import Report
from pulumi_pipeline.model.request import Selection
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.render.terminal.screen import Screen
from pulumi_pipeline.repository.commits import paths_between, resolve
from pulumi_pipeline.repository.push import Push, read_push
from pulumi_pipeline.workspace.changes.attribution import find_base
from pulumi_pipeline.workspace.graph.selection import is_within, named_steps
from pulumi_pipeline.workspace.pipeline import Pipeline
from pulumi_pipeline.workspace.work_tree import WorkTree

STACKS_VARIABLE = "PULUMI_PIPELINE_STACKS"
_SKIP = "SKIP=preview-changed git push"


def run(call: Call) -> ExitCode:
    is_hook = "PRE_COMMIT_REMOTE_NAME" in os.environ
    restore_environment(call.root)
    code = ExitCode(guarded(lambda: _preview(call)))
    if is_hook and code not in (ExitCode.DONE, ExitCode.INTERRUPTED):
        Screen(sys.stderr).say(f"The push is blocked. To skip this preview once, run: {_SKIP}")
    return code


def _preview(call: Call) -> ExitCode:
    request = request_of(call, "diff")
    pipeline = call.load()
    git = pipeline.git
    if git is None:
        raise PipelineError(f"{call.root} is not a git repository, so there is no push to preview.")
    push = read_push(git, os.environ)
    if since := request.selection.since:
        push = Push(push.commit, paths_between(git, find_base(git, since, push.commit)[0], push.commit))
    selection = replace(
        request.selection,
        changed=True,
        pushed_paths=tuple(push.paths),
        downstream=not request.targets,
        within=_own_stacks(pipeline),
    )
    head = resolve(git, "HEAD")
    is_checked_out = head is not None and not paths_between(git, head, push.commit)
    uncommitted = WorkTree(pipeline, request).uncommitted()
    name = push.commit[:7]

    def amend(report: Report) -> Report:
        """Add the push's notes to the report.

        It names the commit only if that commit's files were previewed.
        """
        if not is_checked_out:
            caveat = (
                f"Commit {name} was NOT previewed: it is being pushed, but it isn't checked out. To preview "
                "it, check it out and run: pulumi-pipeline diff --changed --downstream"
            )
        elif uncommitted and (report.steps or not all(entry.untracked for entry in uncommitted)):
            caveat = (
                f"Commit {name} was NOT previewed as it is pushed: this is the work tree, which differs from "
                f"it in {some(entry.path for entry in uncommitted)}. Commit or stash those to preview it."
            )
        else:
            caveat = ""
        notes = (*report.notes, *_left_out(pipeline, selection), *filter(None, [caveat]))
        return replace(report, commit=None if caveat else push.commit, notes=notes)

    # Another commit's plan would say nothing of this push.
    chosen = selection if is_checked_out else Selection(changed=True, pushed_paths=())
    return perform(call._replace(load=lambda: pipeline), replace(request, selection=chosen), amend)


def _own_stacks(pipeline: Pipeline) -> tuple[str, ...]:
    globs = tuple(os.environ.get(STACKS_VARIABLE, "").replace(",", " ").split())
    steps = pipeline.index.steps
    if globs and steps and not any(is_within(Selection(within=globs), step) for step in steps):
        raise PipelineError(
            f"{STACKS_VARIABLE} is {','.join(globs)}, which matches no stack, so nothing would be previewed.",
            did_you_mean(globs[0], set(map(stack_of, steps))) or "Set it to stack names, like dev,qa.",
        )
    return globs


def _left_out(pipeline: Pipeline, selection: Selection) -> Iterator[str]:
    if selection.within:
        changed = {step for path in selection.pushed_paths or () for step in pipeline.owners(path)}
        named = named_steps(pipeline.index, selection)
        if steps := [step for step in named if step in changed and not is_within(selection, step)]:
            yield f"Changed, but left out by {STACKS_VARIABLE}: {some(steps)}."
