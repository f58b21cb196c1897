"""Works out which reviewed plans the default branch has still to apply.

A merge's plan counts for a stack until that stack has had a whole, successful update from a commit that
contains the merge. So the answer is the same in any job, in any order, and no plan can be used twice. Python
steps have no history, so for them the result that was posted on the pull request says what is left.
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from datetime import datetime
from functools import cache, partial
from itertools import dropwhile, groupby, islice
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.ci import plans
from pulumi_pipeline.ci.approval import approved_plan
from pulumi_pipeline.ci.gate_files import gate_edits
from pulumi_pipeline.ci.hosts.host import Host, PullRequest
from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.report import Report
from pulumi_pipeline.model.request import Selection
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.repository.commits import blobs_at, paths_between, resolve
from pulumi_pipeline.rollout.standing import standing
from pulumi_pipeline.system.parallel import parallel_map
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE
from pulumi_pipeline.workspace.graph.order import reach
from pulumi_pipeline.workspace.pipeline import Pipeline

# How far back a roll-out is looked for: in the branch's commits, and in a stack's updates.
_MOST_COMMITS = 100
_MOST_UPDATES = 20

# How much of a merge's plan is left. With "stacks", only the Python steps that are tied to one are left too.
Left = Literal["nothing", "stacks", "all"]


class Merge(Struct, frozen=True, kw_only=True):
    """A merged pull request, a direct push, or a plan that a person has applied by its id."""

    commit: str
    pull_requests: tuple[int, ...] = ()
    approvers: tuple[str, ...] = ()
    time: datetime | None = None
    # This job was started for it.
    is_own: bool = False
    # What is left of its reviewed plan, or else why it has none.
    plan: Report | None = None
    problem: str = ""
    # The steps that it changes and that `plan` doesn't have.
    unreviewed: frozenset[str] = frozenset()
    # The steps that were taken out of `plan`, since the review couldn't preview them.
    deferred: frozenset[str] = frozenset()

    @property
    def steps(self) -> set[str]:
        return {step.id for step in self.plan.steps} if self.plan else set()

    @property
    def touched(self) -> set[str]:
        """The steps of its plan, and those that it changes and that another merge's plan must cover."""
        return self.steps | self.unreviewed if self.plan else set()


def with_plan(merge: Merge, report: Report) -> Merge:
    """Give the merge a plan, less the steps that can't be previewed until the others are applied."""
    unseen = plans.unseen(report)
    seen = plans.narrowed(report, {step.id for step in report.steps} - unseen)
    return replace(merge, plan=seen, deferred=frozenset(unseen))


def tied_python_steps(pipeline: Pipeline, stacks: set[str], among: set[str]) -> set[str]:
    """Return the Python steps that `--pending` runs with these stacks, since an edge ties them to one."""
    graph = pipeline.new_graph()
    return reach(stacks, lambda step: (graph.producers(step) | graph.consumers(step)) & among) - stacks


class Backlog:
    """The merges that are still to be applied. `read_left` reads a pull request's posted result."""

    def __init__(self, pipeline: Pipeline, host: Host, branch: str, read_left: Callable[[int], Left]) -> None:
        self._read_left = cache(read_left)
        self._pipeline = pipeline
        self._deployed = Deployed.for_selection(pipeline, Selection(pending=True))
        self._stacks = self._deployed.pipeline.stacks
        self._git = self._deployed.files.git
        self._host = host
        self._branch = branch
        self._pull_of = cache(lambda commit: host.merged_with(commit, branch))
        self._approved_plan = cache(partial(approved_plan, host))
        self._commits_after = cache(self._list_commits)
        self._unapplied = cache(self._find_unapplied)
        self._is_pending = cache(lambda step: bool(self._deployed.why_pending(self._stacks[step])))

    def of_push(self, before: str) -> list[list[Merge]]:
        """Return the push's merges, in groups to apply together, with the earlier merges that share a step.

        This commit holds an earlier merge's code too, so a shared stack can only be applied with both plans.
        """
        known = resolve(self._git, before) if before else None
        pushed = self._commits_after((known,)) if known else self._commits_after(())[:1]
        own = list(self._merges(pushed, is_own=True))
        shared = self.pending(step for merge in own for step in merge.touched)
        while True:
            earlier = self._unfinished(shared, besides=set(pushed))
            groups = [each for each in self._grouped([*earlier, *own]) if any(one.is_own for one in each)]
            # An earlier merge brings more stacks along, and still earlier ones may be waiting in those.
            more = self.pending(step for group in groups for merge in group for step in merge.steps) - shared
            if not more:
                return groups
            shared |= more

    def of_schedule(self) -> list[list[Merge]]:
        """Return every merge whose reviewed plan has a stack left to apply, in groups to apply together."""
        groups = self._grouped(self._unfinished(self.pending(self._stacks), besides=set()))
        return [group for group in groups if group[0].plan]

    def pending(self, steps: Iterable[str]) -> set[str]:
        stacks = sorted(self._stacks.keys() & set(steps))
        self._deployed.inventory.load([self._stacks[step] for step in stacks])
        answers = parallel_map(self._is_pending, stacks)
        for step, answer in zip(stacks, answers, strict=True):
            if isinstance(answer, PipelineError):
                raise PipelineError(f"Whether {step} is pending can't be told: {answer.message}", answer.hint)
        return {step for step, answer in zip(stacks, answers, strict=True) if answer}

    def failed_since(self, merge: Merge) -> list[str]:
        """List the stacks whose last update came after the merge and failed, other than in a cutover."""
        return [
            step
            for step in sorted(merge.steps & self._stacks.keys())
            if (last := self._deployed.inventory.history(self._stacks[step]).last_change())
            and not (last.succeeded or last.is_mid_cutover)
            and (merge.time is None or last.time >= merge.time.replace(microsecond=0))
        ]

    def _list_commits(self, applied: tuple[str, ...]) -> list[str]:
        """List the branch's own commits that none of these contains, newest first."""
        excluded = (f"^{commit}" for commit in applied)
        return self._git.run(
            "rev-list", "--first-parent", "--ignore-missing", "HEAD", *excluded, "--"
        ).split()

    def _find_unapplied(self, step: str) -> set[str]:
        inventory, stack = self._deployed.inventory, self._stacks[step]
        updates, last = inventory.history(stack).changes(), inventory.history(stack).last_change()
        # A version stays in its plan until it has passed its check and baked, so that the schedule checks it.
        is_ours = last and last.run and last.run.follows
        if (
            last
            and is_ours
            and (last.unchecked or not standing(self._pipeline.config, inventory, stack).is_proven)
        ):
            updates = islice(
                dropwhile(lambda each: each.run and each.run.version == "same", updates), 1, None
            )
        updates = islice(updates, _MOST_UPDATES)
        applied = {
            each.commit for each in updates if each.succeeded and not each.targeted and each.commit.isalnum()
        }
        return set(self._commits_after(tuple(sorted(applied))))

    def _changed(self, first: str, last: str) -> set[str]:
        """Return the steps whose files these commits change, taken together."""
        parent = resolve(self._git, f"{first}^")
        paths = paths_between(self._git, parent, last) if parent else blobs_at(self._git, last)
        # A stack that is listed under `removed` has no files left.
        removed = filter(self._deployed.pipeline.is_removed, self._stacks) if CONFIG_FILE in paths else ()
        return {*removed, *(step for path in paths for step in self._pipeline.owners(path))}

    def _left(self, commit: str, steps: Iterable[str]) -> set[str]:
        """Drop the stacks that have been applied with this commit in them."""
        steps = set(steps)
        stacks = sorted(steps & self._stacks.keys())
        parallel_map(self._unapplied, stacks)
        return steps - {step for step in stacks if commit not in self._unapplied(step)}

    def _unfinished(self, pending: Collection[str], besides: set[str]) -> list[Merge]:
        """List the merges that one of these stacks lacks and whose plans are unfinished, oldest first."""
        recent = self._commits_after(())[:_MOST_COMMITS]
        lacked = [
            each
            for each in recent
            if each not in besides and any(each in self._unapplied(step) for step in pending)
        ]
        if not lacked:
            return []
        merges = [*self._merges(lacked, is_own=False), *self._approved_by_hand(lacked)]
        unfinished = (each for each in merges if each.plan and self.pending(plans.to_apply(each.plan)))
        return sorted(unfinished, key=lambda each: -recent.index(each.commit))

    def _merges(self, commits: Sequence[str], *, is_own: bool) -> Iterator[Merge]:
        """Yield, oldest first, the merges that made these commits, which are given newest first.

        A rebase gives a pull request several commits. A merge that is known to be finished is left out,
        because its reviews and its plan take many of the requests that the host allows in an hour.
        """
        for pull, together in groupby(reversed(commits), self._pull_of):
            own_commits = list(together)
            last = own_commits[-1]
            changed = self._changed(own_commits[0], last)
            if not (changed or is_own) or (pull and self._left_of([pull.number]) == "nothing"):
                continue
            # Only the merge's own job stops for a Python step that no plan has.
            changed = self._left(last, changed if is_own else changed & self._stacks.keys())
            merge = Merge(commit=last, is_own=is_own, unreviewed=frozenset(changed))
            if pull is None:
                yield replace(merge, problem=f"{last[:10]} was pushed with no review, so it has no plan.")
            else:
                merge = replace(merge, pull_requests=(pull.number,), time=pull.merged)
                yield self._reviewed(merge, pull, own_commits[0])

    def _reviewed(self, merge: Merge, pull: PullRequest, first: str) -> Merge:
        found = self._approved_plan(pull)
        if isinstance(found, str):
            return replace(merge, problem=found)
        kept, approvers = found
        edits = gate_edits(self._git, self._pipeline.estate, f"{first}^", merge.commit)
        # Even the approved commit can bring new edits, if the pull request was given another target branch.
        unseen = edits.keys() - kept.gate_edits.keys()
        if kept.commit != pull.head:
            unseen = {path for path, _ in edits.items() ^ kept.gate_edits.items()}
        if unseen:
            steps = merge.unreviewed | self._left(merge.commit, plans.to_apply(kept.report))
            problem = f"What sets the gates was changed after the approval: {some(sorted(unseen))}."
            return replace(merge, problem=problem, unreviewed=steps)
        planned = {step.id for step in kept.report.steps}
        merge = replace(merge, approvers=approvers, unreviewed=merge.unreviewed - planned)
        return self._with_what_is_left(merge, kept.report)

    def _approved_by_hand(self, commits: Collection[str]) -> Iterator[Merge]:
        for artifact in sorted(self._host.manual_runs(self._branch, commits), key=lambda each: each.time):
            content = artifact.read() if artifact.read else None
            kept = attempt(lambda: plans.decode(content)) if content else None  # noqa: B023
            if isinstance(kept, plans.KeptPlan) and kept.approvers and kept.commit in commits:
                merge = Merge(commit=kept.commit, pull_requests=kept.pull_requests, approvers=kept.approvers)
                yield self._with_what_is_left(merge, kept.report)

    def _with_what_is_left(self, merge: Merge, report: Report) -> Merge:
        left = self._left(merge.commit, (step.id for step in report.steps))
        if not merge.is_own:
            stacks, python = left & self._stacks.keys(), left & self._pipeline.python.keys()
            if self._left_of(merge.pull_requests) != "all":
                running = stacks & (plans.to_apply(report) - plans.unseen(report))
                python = tied_python_steps(self._pipeline, running, python)
            left = stacks | python
        return with_plan(merge, plans.narrowed(report, left))

    def _left_of(self, numbers: Iterable[int]) -> Left:
        """Say what the pull requests' results have left. If they can't tell, the stacks' histories decide."""
        found = {attempt(partial(self._read_left, number)) for number in numbers}
        return "all" if "all" in found else "nothing" if found == {"nothing"} else "stacks"

    def _grouped(self, merges: Sequence[Merge]) -> list[list[Merge]]:
        """Join the merges whose plans share a step. One with no usable plan is a group by itself."""
        planned = {step for merge in merges for step in merge.steps}
        merges = [self._unless_stale(merge, planned) for merge in merges]
        together = grouped((step, merge) for merge in merges for step in merge.touched)

        def first_step(merge: Merge) -> str:
            joined = reach(
                merge.touched, lambda step: {other for each in together[step] for other in each.touched}
            )
            return min(joined, default=merge.commit)

        return list(grouped((first_step(merge), merge) for merge in merges).values())

    def _unless_stale(self, merge: Merge, planned: set[str]) -> Merge:
        """Drop the plan of a merge that changes a step that no plan has."""
        missing = merge.unreviewed - planned
        if merge.plan is None or not missing:
            return merge
        problem = f"The plan is stale: the merge also changes {some(sorted(missing))}, which it doesn't have."
        steps = merge.unreviewed | merge.deferred | plans.to_apply(merge.plan)
        return replace(merge, plan=None, problem=problem, unreviewed=steps)
