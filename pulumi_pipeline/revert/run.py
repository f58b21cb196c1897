"""Turns a revert into an ordinary deploy, on a pipeline in which each stack has its old files.

Everything else in that pipeline is today's: the config, the gates and hooks of `tasks.py`, and the backends.
"""

import tempfile
from collections.abc import Collection, Iterator
from contextlib import closing
from fnmatch import fnmatchcase
from functools import cache, partial
from pathlib import Path

from msgspec.structs import replace

from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.engine.run import run as run_engine
from pulumi_pipeline.engine.selector import Choice
from pulumi_pipeline.engine.validate import check_request
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.ids import literal_pattern, matches_any
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.listener import Listener
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.report import Report, RevertedStep, RevertReport
from pulumi_pipeline.model.request import Request, Revert, Selection
from pulumi_pipeline.moves.entries import moves
from pulumi_pipeline.pulumi_cli.event_types import short_name
from pulumi_pipeline.repository import commits
from pulumi_pipeline.revert.checkouts import Checkouts
from pulumi_pipeline.revert.holds import Holder
from pulumi_pipeline.revert.runner import RevertRunner
from pulumi_pipeline.revert.targets import Targets, choose
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Runner
from pulumi_pipeline.system.debug_log import ignoring
from pulumi_pipeline.system.interrupt import Interrupt
from pulumi_pipeline.workspace.config.file import load_config
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE, Config
from pulumi_pipeline.workspace.pipeline import Pipeline


def revert(
    pipeline: Pipeline,
    request: Request,
    listener: Listener,
    *,
    to: str | None = None,
    run: str | None = None,
    made: dict[str, frozenset[str]] | None = None,
) -> Report:
    """Deploy the selected stacks as they were: at their previous good applies, at `to`, or before `run`.

    `made` is given for `--revert-on-failure`, and has by step the URNs that the run created or replaced.
    Like the engine, it raises `PipelineError` only before anything was changed.
    """
    if to and run:
        raise PipelineError("--to was given together with --run.", "Give one or the other.")
    if run and request.selection.is_empty:
        request = replace(request, selection=replace(request.selection, all=True))
    check_request(request, attended=listener.attended, own_gates=pipeline.extensions.gates)
    deployed = Deployed.for_request(pipeline, request)
    pipeline = deployed.pipeline
    with closing(Checkouts(pipeline, deployed.files.git)) as checkouts:
        with Interrupt().listening() as interrupt:
            targets = choose(deployed, request.selection, to, run, this_run_only=made is not None)
            stacks = list(_old_stacks(pipeline, targets, checkouts))
            described = _described(deployed, targets)
            if made is not None:
                stood = {each.id: _not_made(deployed, each, made.get(each.id, ())) for each in stacks}
                described = replace(described, made=made, stood=stood)
            request = replace(request, action="deploy", revert=described)
            interrupt.check()
        holder = Holder(deployed)

        def runner_for(context: RunContext, step: str) -> Runner:
            target = targets.by_step.get(step)
            undoes = target is not None and target.needs_hold
            stack = context.pipeline.stacks[step]
            return RevertRunner(context, stack, checkouts.installer, holder if undoes else None)

        inside = Pipeline(pipeline.estate.with_stacks(stacks), pipeline.extensions, pipeline.unnamed)
        steps: dict[str, list[str]] = {step: [] for step in (*targets.by_step, *targets.refusals)}
        choice = Choice(steps, targets.conditional, [*targets.notes, *checkouts.notes])
        # The steps are chosen, and a plan must not bring in another with today's files.
        given = request.selection
        selection = Selection(all=True, downstream=given.downstream, exclusive=True, within=given.within)
        report = run_engine(inside, replace(request, selection=selection), listener, runner_for, choice)
    holder.lift_marks()
    return replace(report, notes=(*report.notes, *map(redact, holder.notes())))


def revert_run(pipeline: Pipeline, request: Request, report: Report, listener: Listener) -> Report | None:
    """Revert what a deploy applied, given its request and its report. Return None if it applied no stack.

    The revert takes that request's waivers and limits, and asks at a terminal unless that had `yes`.
    It needs no waiver to delete what the deploy made, and deletes nothing else.
    """
    stacks = (step for step in report.steps if step.id not in pipeline.python)
    applied = [
        step.id for step in stacks if step.applied and not matches_any(pipeline.config.removed, step.id)
    ]
    if not applied or request.in_sandbox:
        return None
    selection = Selection(steps=tuple(map(literal_pattern, applied)), within=request.selection.within)
    like = replace(request, action="revert", selection=selection, approved=None, targets=(), refresh=False)
    # The review was of the deploy, so the history must not show it for the revert.
    like = replace(like, pull_requests=(), approvers=())
    made = {
        step.id: frozenset(change.urn for change in step.resources if change.op in ("create", "replace"))
        for step in report.steps
        if step.applied
    }
    return revert(pipeline, like, listener, run=report.run, made=made)


def _not_made(deployed: Deployed, stack: Stack, made: Collection[str]) -> frozenset[tuple[str, str]]:
    """Return the URN and id of each of a stack's objects that isn't the live one of a URN in `made`."""
    replaceable = deployed.pipeline.config.replaceable_types
    records = [
        each
        for each in deployed.inventory.state(stack).resources
        if each.is_managed and not any(fnmatchcase(each.type, glob) for glob in replaceable)
    ]
    new = {(each.urn, each.id) for each in records if each.urn in made and not each.delete}
    return frozenset((each.urn, each.id) for each in records) - new


def _old_stacks(pipeline: Pipeline, targets: Targets, checkouts: Checkouts) -> Iterator[Stack]:
    """Yield each stack with its old files. One whose files can't be had joins the refusals."""
    for step, target in list(targets.by_step.items()):
        stack = attempt(partial(checkouts.stack_at, pipeline.stacks[step], target.commit, target.digests))
        if isinstance(stack, PipelineError):
            targets.refusals[step] = f"{step} can't go back to {target.commit[:7]}: {stack}"
            del targets.by_step[step]
        else:
            yield stack


def _described(deployed: Deployed, targets: Targets) -> Revert:
    git = deployed.files.git
    steps = (
        RevertedStep(step, each.commit, redact(commits.subject(git, each.commit)), each.apply.time)
        for step, each in sorted(targets.by_step.items())
        if step not in targets.conditional
    )
    config_at, pipeline = cache(partial(_config_at, deployed)), deployed.pipeline
    moved, removed = {}, set[str]()
    for step, target in targets.by_step.items():
        # An entry may be taken out once it is done, so the config of each deploy that is undone counts.
        later = [config_at(update.commit) for update in target.undone if update.commit]
        then = config_at(target.commit)
        since = set().union(*(_moved(pipeline, config, step) for config in (pipeline.config, *later)))
        moved[step] = frozenset(since - _moved(pipeline, then, step))
        removed |= {entry for config in later for entry in config.removed} - set(then.removed)
    report = RevertReport(tuple(steps), tuple(targets.python_steps), tuple(sorted(removed)))
    chosen = targets.by_step.items()
    return Revert(
        report,
        targets.refusals,
        moved,
        frozenset(step for step, each in chosen if _has_new_check(deployed, step, each.commit)),
        mid_cutover=frozenset(step for step, each in chosen if each.apply.is_mid_cutover),
    )


def _has_new_check(deployed: Deployed, step: str, commit: str) -> bool:
    verify = deployed.pipeline.config.settings_for(step).verify
    return bool(verify) and _config_at(deployed, commit).settings_for(step).verify != verify


def _moved(pipeline: Pipeline, config: Config, step: str) -> set[str]:
    """Return the `type::name` of each resource that a config moves into or out of a stack."""
    found = attempt(lambda: moves(config, pipeline.stacks))
    if isinstance(found, PipelineError):
        return set()
    names = (name for each in found if step in (each.source, each.target) for name in each.resources)
    return {short_name(name) if name.startswith("urn:") else name for name in names}


def _config_at(deployed: Deployed, commit: str) -> Config:
    with tempfile.TemporaryDirectory() as folder, ignoring(PipelineError, doing="reading an old config"):
        Path(folder, CONFIG_FILE).write_bytes(commits.content_at(deployed.files.git, commit, CONFIG_FILE))
        return load_config(Path(folder))
    return Config()
