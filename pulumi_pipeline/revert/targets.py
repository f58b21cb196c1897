"""Decides which stacks a revert takes, and which apply each of them goes back to."""

from collections.abc import Collection, Iterator
from functools import cached_property, partial
from itertools import dropwhile, takewhile

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.deployed.runs import Run, read_runs, run_id
from pulumi_pipeline.engine.selector import Selector
from pulumi_pipeline.model.errors import PipelineError, attempt, did_you_mean
from pulumi_pipeline.model.history import Digests, Update
from pulumi_pipeline.model.ids import literal_pattern
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.request import Selection
from pulumi_pipeline.model.wording import command, some
from pulumi_pipeline.repository import commits
from pulumi_pipeline.repository.holding import holds_on
from pulumi_pipeline.repository.holds import Hold, clock_time
from pulumi_pipeline.revert.applies import Applies, is_revert
from pulumi_pipeline.revert.origin import obtain
from pulumi_pipeline.system.parallel import parallel_map
from pulumi_pipeline.workspace.changes.attribution import DEEPEN
from pulumi_pipeline.workspace.graph.order import reach
from pulumi_pipeline.workspace.graph.selection import is_within, named_steps

# How many runs are searched for an id, first with one page of each history.
_RUNS_SEARCHED = (20, 200, 10_000)


class Target(Struct, frozen=True):
    """Where one stack goes."""

    apply: Update
    commit: str
    digests: Digests
    # The deploys and destroys since that apply. With none, the stack keeps its files.
    undone: tuple[Update, ...]
    # Whether it leaves files that a deploy must not put back. A killed deploy is not among `undone`.
    needs_hold: bool


class Targets(Struct):
    by_step: dict[str, Target] = {}
    # By step, why it can't go back.
    refusals: dict[str, str] = {}
    # The steps that keep their files, and so run only if a producer's outputs change.
    conditional: set[str] = set()
    # The Python steps that were selected, or that run with these stacks.
    python_steps: list[str] = []
    notes: list[str] = []


def choose(
    deployed: Deployed, selection: Selection, to: str | None, run: str | None, *, this_run_only: bool
) -> Targets:
    """Return the targets of the selected stacks: their previous good applies, unless `to` or `run` is given.

    `--downstream` adds consumers, and `run` adds those that its deletes waited for. They keep their files,
    unless a run that is undone had changed those too.
    """
    pipeline, is_exclusive = deployed.pipeline, selection.exclusive
    if run:
        selection = _steps_of(deployed, selection, run)
    graph = pipeline.new_graph()

    def select(selection: Selection) -> set[str]:
        return set(Selector(deployed, selection, graph, deployed.edges.add_edges).select("revert").why)

    # A declared prerequisite isn't sent back just because its consumer is.
    selection = replace(selection, exclusive=selection.exclusive or not selection.upstream)
    named = select(replace(selection, downstream=False))
    every = select(selection) if selection.downstream else named
    if run and not is_exclusive:
        every |= {step for step in _awaited(deployed, named, run) if is_within(selection, step)}
    chooser = _Chooser(deployed, pipeline.stacks_among(sorted(every)), named)
    targets = chooser.choose(_resolve(deployed, to) if to else None, run, this_run_only=this_run_only)
    python = pipeline.python.keys()
    tied = reach(every, lambda step: (graph.producers(step) | graph.consumers(step)) & python) & python
    targets.python_steps = sorted(step for step in tied if "deploy" in pipeline.python[step].actions)
    return targets


def _awaited(deployed: Deployed, steps: Collection[str], run: str) -> Iterator[str]:
    """Yield the stacks that a run's deletes waited for, even those that it never reached.

    Only an update of each shows that it doesn't use the new objects, which can't be deleted until then.
    """
    pipeline = deployed.pipeline
    for stack in pipeline.stacks_among(steps):
        marks = (update.run for update in deployed.inventory.history(stack).changes() if update.run)
        for mark in takewhile(lambda each: each.id == run, dropwhile(lambda each: each.id != run, marks)):
            yield from (each.id for each in pipeline.stacks_among(mark.awaited.splitlines()))


def _resolve(deployed: Deployed, ref: str) -> str:
    git = deployed.files.git
    obtain(git, ref)
    if commit := commits.resolve(git, ref):
        return commit
    hint = DEEPEN if commits.is_shallow(git) else "To see what was applied, run: pulumi-pipeline history"
    raise PipelineError(f"--to {ref} is no commit of this clone.", hint)


def _steps_of(deployed: Deployed, selection: Selection, name: str) -> Selection:
    """Narrow a selection to the steps of one run."""
    pipeline = deployed.pipeline
    run = _find_run(deployed, pipeline.stacks_among(named_steps(pipeline.index, selection)), name)
    if run.action == "revert":
        raise PipelineError(
            f"The run {name} is a revert, and undoing it would put the bad version back.",
            "To go further back, leave out --run. To choose a version, use --to REF.",
        )
    if run.action not in ("deploy", "destroy"):
        raise PipelineError(f"The run {name} is a {run.action}, which applied no files.", "Name a deploy.")
    return replace(
        selection, all=False, stacks=(), steps=tuple(literal_pattern(each.id) for each in run.steps)
    )


def _find_run(deployed: Deployed, stacks: list[Stack], name: str) -> Run:
    for limit in _RUNS_SEARCHED:
        found = read_runs(deployed.inventory, stacks, limit)
        for step, error in found.errors.items():
            raise PipelineError(
                f"Whether {step} was in the run {name} can't be told: {error}",
                "Fix access to it, or name the other stacks with --step.",
            )
        runs = {run.id: run for run in found.runs}
        if name in runs or len(runs) < limit:
            break
    if name not in runs:
        hint = did_you_mean(name, runs, 0.8) or "To see the runs, run: pulumi-pipeline history"
        raise PipelineError(f"No selected stack was changed by a run {name}.", hint)
    return runs[name]


class _Chooser:
    def __init__(self, deployed: Deployed, stacks: list[Stack], named: Collection[str]) -> None:
        self._deployed = deployed
        self._targets = Targets()
        deployed.inventory.load(stacks)
        applies = [Applies(deployed, stack) for stack in stacks]
        for each, answer in zip(applies, parallel_map(lambda each: each.is_whole, applies), strict=True):
            if isinstance(answer, PipelineError):
                raise PipelineError(f"{each.stack.id} can't be read: {answer.message}", answer.hint)
        self._named = [each for each in applies if each.stack.id in named]
        self._consumers = [each for each in applies if each.stack.id not in named and each.last]

    def choose(self, commit: str | None, run: str | None, *, this_run_only: bool) -> Targets:
        targets = self._targets
        if commit:
            self._add_all_at(commit)
            return targets
        pick = partial(Applies.before, run=run, this_run_only=this_run_only) if run else self._previous
        self._add_named({each: pick(each) for each in self._named}, "has no earlier good apply")
        undone = {run_id(step, each) for step, target in targets.by_step.items() for each in target.undone}
        for applies in self._consumers:
            if update := applies.without({*undone, run or ""}):
                self._add(applies, update)
            else:
                self._add_as_it_is(applies)
        for step, target in targets.by_step.items() if run else ():
            if later := sorted({run_id(step, each) for each in target.undone} - {run}):
                targets.notes.append(f"This also undoes what {some(later)} did to {step}.")
        return targets

    def _previous(self, applies: Applies) -> Update | None:
        """Return a stack's previous good apply. Until the last revert is complete, return its target."""
        if target := self._unrecorded_target(applies):
            return target
        if self._is_reverted(applies) and not self._is_complete:
            self._targets.notes.append(
                f"{applies.stack.id} was reverted already, and stays there until the others have gone back."
            )
            return applies.latest()
        return applies.previous()

    def _unrecorded_target(self, applies: Applies) -> Update | None:
        """Return where a revert was going when it was killed. Its hold is newer than the stack's history."""
        hold = self._holds.get(applies.stack.id)
        if hold and hold.reverted_to and applies.last and hold.since > applies.last.time:
            return applies.of_commit(hold.reverted_to)
        return None

    @cached_property
    def _holds(self) -> dict[str, Hold]:
        """The named stacks' holds. If origin doesn't answer, that is for the `hold` gate to say."""
        holds = attempt(
            lambda: holds_on(self._deployed.pipeline.git, (each.stack.id for each in self._named))
        )
        return {} if isinstance(holds, PipelineError) else holds

    @staticmethod
    def _is_reverted(applies: Applies) -> bool:
        return applies.is_whole and applies.last is not None and is_revert(applies.last)

    @cached_property
    def _is_complete(self) -> bool:
        """Whether each named stack that can go back has done so, and every consumer has followed."""
        return all(self._is_reverted(each) or not each.previous() for each in self._named) and not any(
            self._is_left_behind(each) for each in (*self._named, *self._consumers) if each.last
        )

    def _is_left_behind(self, applies: Applies) -> bool:
        return not applies.is_whole or bool(self._deployed.edges.behind(applies.stack))

    def _add_all_at(self, commit: str) -> None:
        """Refuse each stack that has files in this commit, and has never applied them."""
        blobs, estate = self._deployed.files.tree_at(commit).blobs, self._deployed.pipeline.estate
        picked: dict[Applies, Update | None] = {}
        for applies in (*self._named, *self._consumers):
            step, update = applies.stack.id, applies.of_commit(commit)
            if update or not applies.last or estate.relative(applies.stack.project.file) not in blobs:
                picked[applies] = update
            else:
                self._targets.refusals[step] = (
                    f"{step} has never successfully applied the files that it has at {commit[:7]}, so this "
                    "would be a new deploy, with no gate on where it comes from. To see what it has applied, "
                    f"run: {command('history', [step])}"
                )
        self._add_named(picked, f"was not deployed at {commit[:7]}")

    def _add_named(self, picked: dict[Applies, Update | None], lack: str) -> None:
        """Add each stack's target. One with none keeps its files, or is refused if no stack has any."""
        for applies, update in picked.items():
            step = applies.stack.id
            if update:
                self._add(applies, update)
            elif not any(picked.values()):
                self._targets.refusals[step] = (
                    f"{step} {lack}, so there is nothing to go back to. To see what it has applied, run: "
                    f"{command('history', [step])}"
                )
            elif applies.last:
                self._targets.notes.append(f"{step} {lack}, so it keeps its files.")
                self._add_as_it_is(applies)

    def _add_as_it_is(self, applies: Applies) -> None:
        """Let a stack that can't go back follow its producers, or it would keep them from going back too.

        That may be a new stack whose only deploy has failed. Those files have been through the gates.
        """
        last, step = applies.last, applies.stack.id
        if latest := applies.latest():
            self._add(applies, latest)
        elif last and last.run and last.kind == "update" and not last.targeted and applies.commit_of(last):
            self._add(applies, last)
            self._targets.by_step[step] = replace(self._targets.by_step[step], undone=(), needs_hold=False)
            self._targets.conditional.add(step)

    def _add(self, applies: Applies, update: Update) -> None:
        stack, targets = applies.stack, self._targets
        if applies.still_runs(update) and not self._deployed.edges.behind(stack):
            targets.conditional.add(stack.id)
        commit = applies.commit_of(update)
        if commit is None:
            targets.refusals[stack.id] = _in_no_commit(stack.id, update)
            return
        digests = update.digests or self._deployed.files.tree_at(commit).digests(stack)
        undone = tuple(applies.undone_by(update))
        needs_hold = bool(undone) or applies.may_have_been_killed
        targets.by_step[stack.id] = Target(update, commit, digests, undone, needs_hold)


def _in_no_commit(step: str, update: Update) -> str:
    how = "" if update.digests else " with bare Pulumi"
    source = "with no commit on record"
    if update.commit:
        lost = "with uncommitted changes" if update.dirty else "which neither this clone nor origin has"
        source = f"from {update.commit[:7]}, {lost}"
    return (
        f"The files that {step} would go back to are in no commit here. They were applied{how} on "
        f"{clock_time(update.time)}, {source}. Give --to another commit that it has applied. To see those, "
        f"run: {command('history', [step])}"
    )
