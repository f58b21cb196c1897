"""Gathers the facts for each gate, and records its verdict. The gates themselves are in `gates/`."""

import threading
from collections.abc import Iterable, Sequence
from concurrent.futures import Future
from datetime import UTC, datetime
from functools import cache, cached_property

from pulumi_pipeline.engine import output_use
from pulumi_pipeline.engine.job import Job
from pulumi_pipeline.engine.state import RunState
from pulumi_pipeline.engine.unseen import LastUpdates
from pulumi_pipeline.estate.declared import goes_first
from pulumi_pipeline.estate.graph import reach
from pulumi_pipeline.extensions.inputs import check_scheme, local_digest, read_published
from pulumi_pipeline.gates import (
    approved,
    checkout,
    destructive,
    hold,
    inputs,
    new_stack,
    no_changes,
    origin,
    output_in_use,
    ownership,
    promotion,
    rollback,
    settled,
)
from pulumi_pipeline.gates.verdicts import Objection, cannot_check, judge
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.ids import matches_any
from pulumi_pipeline.model.interrupt import interruptible
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.report import GateResult, StepReport
from pulumi_pipeline.model.request import MUTATIONS
from pulumi_pipeline.pipeline.work_tree import WorkTree
from pulumi_pipeline.repository.commits import current_branch, is_ancestor, resolve
from pulumi_pipeline.repository.git import NETWORK_TIMEOUT
from pulumi_pipeline.repository.holding import holds_on
from pulumi_pipeline.repository.holds import Hold, Person, current_person, in_ci
from pulumi_pipeline.repository.position import Position, read_position
from pulumi_pipeline.repository.remote import origin_urls

# A diff only mentions holds, so it doesn't wait long for them.
_MENTION_TIMEOUT = 5.0


class Judge:
    def __init__(self, run: RunState) -> None:
        self._run = run
        self._pipeline = pipeline = run.pipeline
        self._request = request = run.request
        self._config = pipeline.config
        self.work_tree = WorkTree(pipeline, request)
        self._last_updates = LastUpdates(run.deployed)
        self._reviewed = {step.id: step for step in request.approved.steps} if request.approved else {}
        resolvers = pipeline.extensions.input_resolvers
        for declared in self._config.inputs:
            check_scheme(declared, resolvers)
        self._published = cache(
            lambda declared: attempt(lambda: read_published(pipeline.estate.root, declared, resolvers))
        )
        git = pipeline.git
        self._start = (current_branch(git), resolve(git, "HEAD")) if git and request.mutates else (None, None)
        self._read_position = cache(
            lambda: read_position(git) if git else Position(unverifiable="this is not a git repository")
        )
        # Origin is asked while the previews run.
        self._holds: Future[dict[str, Hold] | PipelineError] = Future()
        if request.action != "drift":
            threading.Thread(target=interruptible(self._ask_for_holds), daemon=True).start()

    def _ask_for_holds(self) -> None:
        timeout = NETWORK_TIMEOUT if self._request.mutates else _MENTION_TIMEOUT
        try:
            self._holds.set_result(holds_on(self._pipeline.git, self._pipeline.index.steps, timeout))
        except Exception as error:
            self._holds.set_result(error if isinstance(error, PipelineError) else PipelineError(str(error)))

    def _verdict(self, name: str, objections: Iterable[Objection], *, only_warn: bool = False) -> GateResult:
        return judge(name, objections, self._request.allow, only_warn=only_warn or not self._request.mutates)

    def _record(
        self, job: Job, name: str, objections: Iterable[Objection], *, only_warn: bool = False
    ) -> None:
        job.gates[name] = self._verdict(name, objections, only_warn=only_warn)

    def _is_sandbox(self, step: str) -> bool:
        return matches_any(self._config.sandbox_stacks, step) and not self._pipeline.is_protected(step)

    @cached_property
    def _me(self) -> Person:
        return current_person(self._pipeline.git) if self._pipeline.git else Person("", "")

    def judge_run(self, steps: Sequence[str]) -> dict[str, GateResult]:
        """The gates on the checkout, for a run that acts on these steps."""
        found = []
        if steps and self._request.action in MUTATIONS and self._config.origin:
            urls = origin_urls(self._pipeline.git)
            found.append(self._verdict("origin", origin.objections(self._config.origin, urls)))
        if steps and self._request.action in ("deploy", "destroy"):
            found.append(self._checkout(steps, checkout.tree_objections(self.work_tree.uncommitted())))
        return {gate.name: gate for gate in found}

    def _checkout(self, steps: Sequence[str], tree: Iterable[Objection]) -> GateResult:
        protected = list(filter(self._pipeline.is_protected, steps))
        position: Iterable[Objection]
        if not in_ci():
            position = checkout.position_objections(
                self._read_position(), protected, bool(self._config.owned_stacks)
            )
        else:
            git = self._pipeline.git
            position = [checkout.SKIPPED_IN_CI if git else checkout.without_git_in_ci(bool(protected))]
        return self._verdict("checkout", [*tree, *position], only_warn=all(map(self._is_sandbox, steps)))

    def judge_edits(self, job: Job) -> None:
        """For a step whose files were edited after the run began, or swapped for another commit's."""
        edits = [
            entry for entry in self.work_tree.uncommitted() if job.id in self._pipeline.owners(entry.path)
        ]
        if self._head_has_left():
            self._read_position.cache_clear()
            self.judge_rollback(job)
        elif not edits:
            return
        job.gates["checkout"] = self._checkout([job.id], checkout.tree_objections(edits))

    def _head_has_left(self) -> bool:
        """A commit on top, as a hook may make, isn't leaving."""
        git, (branch, head) = self._pipeline.git, self._start
        return bool(git and head and (current_branch(git) != branch or not is_ancestor(git, head, "HEAD")))

    def admit(self, job: Job) -> bool:
        """Whether a mutation may plan this step at all. It goes on to find other refusals where it may."""
        if self._request.action not in MUTATIONS:
            return True
        if self._config.owned_stacks:
            self._record(job, "ownership", ownership.objections(job.id, self._config.owned_stacks))
        self.judge_hold(job)
        if _refuses(job, "ownership"):
            self.judge_inputs(job)
        elif not job.set_aside:
            return True
        job.end("refused")
        return False

    def judge_hold(self, job: Job, *, afresh: bool = False) -> None:
        holds = self._holds.result()
        # An origin that didn't answer, with the gate waived, would only cost each step its time limit.
        if afresh and not (isinstance(holds, PipelineError) and "hold" in self._request.allow):
            holds = attempt(lambda: holds_on(self._pipeline.git, [job.id]))
        found = holds if isinstance(holds, PipelineError) else holds.get(job.id)
        if self._request.action in MUTATIONS or isinstance(found, Hold):
            self._record(job, "hold", hold.objections(job.id, found, self._me if found else Person("", "")))
            job.set_aside = (
                isinstance(found, Hold) and _refuses(job, "hold") and not _refuses(job, "ownership")
            )

    def note_unread_holds(self) -> None:
        if self._request.action == "diff" and isinstance(problem := self._holds.result(), PipelineError):
            self._run.notes.append(f"Origin's holds can't be read ({problem.message.rstrip('.')}).")

    def judge_inputs(self, job: Job) -> None:
        declared = [each for each in self._config.inputs if matches_any(each.stacks, job.id)]
        if not declared or self._request.action not in ("diff", "deploy"):
            return
        found = [
            objection
            for each in declared
            for objection in inputs.objections(
                each,
                self._published(each),
                local_digest(self._pipeline.estate.root / each.path),
                datetime.now(UTC),
                self._pipeline.is_protected(job.id),
            )
        ]
        binding = self._request.mutates or self._request.expect_no_changes
        job.gates["inputs"] = judge("inputs", found, self._request.allow, only_warn=not binding)

    def judge_rollback(self, job: Job) -> None:
        if job.pulumi and self._request.action == "deploy" and not job.is_new:
            stack, protected = job.pulumi.stack, self._pipeline.is_protected(job.id)
            unseen = attempt(lambda: self._last_updates.unseen(stack))
            found = (
                [cannot_check(f"The last update of {job.id} can't be checked: {unseen}", protected)]
                if isinstance(unseen, PipelineError)
                else rollback.objections(job.id, unseen, protected)
            )
            self._record(job, "rollback", found, only_warn=self._is_sandbox(job.id))

    def judge_promotion(self, job: Job, *, at_turn: bool = False) -> None:
        """Where the stack that goes first is in the run, this waits for the step's turn."""
        first = goes_first(self._config, job.id) if job.pulumi and self._request.action == "deploy" else None
        if first and (at_turn or not self._applies_before(first, job)):
            stack = self._pipeline.stacks.get(first)
            applied = attempt(lambda: self._run.deployed.files.has_applied_program(stack)) if stack else None
            self._record(
                job,
                "promotion",
                promotion.objections(job.id, first, applied, self._pipeline.is_protected(job.id)),
            )

    def _applies_before(self, first: str, job: Job) -> bool:
        ahead = self._run.jobs.get(first)
        if ahead is None or ahead.dormant or ahead.set_aside:
            return False
        # An edge outranks promotion's order.
        return job.id not in reach([first], self._run.graph.producers)

    def judge_plan(self, job: Job) -> None:
        """The gates on what a step would do."""
        action, protected = self._request.action, self._pipeline.is_protected(job.id)
        if action not in ("diff", "deploy", "destroy"):
            return
        now, reviewed = self._run.step_report(job), self._reviewed.get(job.id)
        if reviewed:
            job.gates["approved"] = judge(
                "approved", approved.objections(reviewed, now), only_warn=self._request.dry
            )
        if self._request.expect_no_changes and (job.plan or job.status == "deferred"):
            job.gates["no-changes"] = judge("no-changes", no_changes.objections(now, protected))
        if now.new_stack_in:
            shown = reviewed is not None and reviewed.new_stack_in == now.new_stack_in
            self._record(
                job, "new-stack", new_stack.objections(job.id, now.new_stack_in, protected and not shown)
            )
        if job.python and protected and action == "destroy":
            self._record(job, "destructive", [destructive.unseen_teardown(job.id)])
        elif job.plan and protected:
            unreviewed = [
                change
                for change, _ in approved.excesses(reviewed.resources if reviewed else (), now.resources)
            ]
            replaceable = self._config.replaceable_types
            found = destructive.objections(job.id, unreviewed, replaceable, reviewable=action != "destroy")
            self._record(job, "destructive", found)
        if job.plan and job.pulumi:
            self._judge_output_use(job, now)

    def _judge_output_use(self, job: Job, now: StepReport) -> None:
        destroys = self._request.action == "destroy" and bool(now.resources) and not self._request.targets
        job.gates.pop("output-in-use", None)
        if destroys or now.outputs.removed:
            with self._run.phase(job, "checking consumers"), job.place.clock.ticking(False):
                uses = list(
                    output_use.uses_of_step(self._run, job)
                    if destroys
                    else output_use.uses_of_outputs(self._run, job, now.outputs.removed)
                )
            self._record(
                job,
                "output-in-use",
                output_in_use.objections(job.id, uses, self._pipeline.is_protected(job.id)),
            )

    def judge_settled(self, job: Job, plan: Plan | PipelineError) -> None:
        self._record(job, "settled", settled.objections(job.id, plan, self._pipeline.is_protected(job.id)))

    def judge_all(self, job: Job) -> None:
        """Every gate on a step that can be judged before the first apply."""
        if self._request.action == "diff":
            self.judge_hold(job)
        self.judge_inputs(job)
        self.judge_rollback(job)
        self.judge_promotion(job)
        if job.status not in ("failed", "cancelled"):
            self.judge_plan(job)


def _refuses(job: Job, gate: str) -> bool:
    return gate in job.gates and job.gates[gate].verdict == "refused"
