"""The `promotion` gate refuses a program until the stacks that go first have applied and proven it.

A bake that is still running is no refusal. The step waits for it: see `rollout/waves.py`.
"""

from collections.abc import Iterator

from pulumi_pipeline.gates.gate import Gate, Objection, Subject, cannot_check, warning
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.ids import stack_of
from pulumi_pipeline.model.layout import Project, Stack
from pulumi_pipeline.model.wording import command
from pulumi_pipeline.revert.applies import Applies
from pulumi_pipeline.rollout.deletes import BAKE_GATE
from pulumi_pipeline.rollout.waves import bakes_before, unproven_trial
from pulumi_pipeline.workspace.config.declared import all_before, goes_first
from pulumi_pipeline.workspace.discovery.backend_stacks import BackendStacks
from pulumi_pipeline.workspace.graph.order import reach


class Promotion(Gate):
    name = BAKE_GATE
    actions = ("deploy",)
    moments = ("plan", "apply")
    only_stacks = True

    def check(self, subject: Subject) -> list[Objection] | None:
        step = subject.step
        found = [Objection(each.as_waived) for each in step.ruling.waived if each.gate == self.name]
        firsts = goes_first(self.config, step.id)
        known = [
            name
            for name in sorted(all_before(self.config, step.id))
            if not self._is_still_to_apply(subject, name)
        ]
        if not (found or known):
            return None
        for name in known:
            untried = list(self._untried(subject, name)) if name in firsts else []
            found += untried or self._unproven(subject, name)
        if subject.moment == "apply" and self.name in self.request.allow:
            bakes = attempt(lambda: bakes_before(self.context, step, subject.run))
            if isinstance(bakes, list):
                found += (Objection(f"{step.id} would wait for {each}.") for each in bakes)
        return found

    def _is_ahead(self, subject: Subject, first: str) -> bool:
        """Tell whether this run takes `first` before the subject. It doesn't if `first` depends on that."""
        run = subject.run
        return (
            first in run.steps
            and run.steps[first].is_active
            and subject.step.id not in reach([first], run.graph.producers)
        )

    def _is_still_to_apply(self, subject: Subject, first: str) -> bool:
        """Tell whether this run has still to apply `first`, whose history then says nothing yet."""
        return self._is_ahead(subject, first) and (
            subject.moment == "plan" or subject.run.steps[first].state == "waiting"
        )

    def _untried(self, subject: Subject, first: str) -> Iterator[Objection]:
        """Object unless `first` has applied the subject's program, and hasn't reverted it since."""
        step, run, stacks = subject.step, subject.run, self.pipeline.stacks
        files = self.context.deployed.files
        # Its history has no success until its deletes are done, and those may come after this step's apply.
        if self._is_ahead(subject, first) and run.steps[first].state == "awaiting":
            tried = run.steps[first].planned.basis.files
            if tried and tried.program == files.digests(stacks[first]).program:
                return
        earlier = stacks.get(first) or self._find_in_backend(stacks[step.id].project, first)
        if earlier is None:
            yield warning(
                f"There is no {first} to go first, so nothing has tried this program before {step.id}."
            )
            return
        applied = attempt(lambda: files.has_applied_program(earlier))
        if isinstance(applied, PipelineError):
            reason = f"Whether {first} has applied this program can't be told: {applied}"
            yield cannot_check(reason, step.protected)
            yield from self._unproven(subject, first)
        elif not applied:
            yield Objection(
                f"{first} has never successfully applied this program. A preview doesn't prove that an apply "
                f"works, and {step.id} would be the first to try. Run: {command('deploy', [first])}"
            )
        elif Applies(self.context.deployed, earlier).has_reverted(files.digests(earlier).program):
            yield Objection(
                f"{first} has applied this program, and it was then reverted there. Deploy a fix to {first} "
                f"before {step.id}. To see that revert, run: {command('history', [first])}"
            )

    def _unproven(self, subject: Subject, first: str) -> list[Objection]:
        """Object if `first` hasn't passed its check and baked, and waiting wouldn't change that.

        A history that can't be read is an objection too.
        """
        stack = self.pipeline.stacks.get(first)
        trial = attempt(lambda: unproven_trial(self.context.deployed, stack)) if stack else None
        if isinstance(trial, PipelineError):
            return [Objection(f"Whether {first} has passed its check and baked can't be told: {trial}")]
        if trial is None or trial.only_needs_time:
            return []
        lack = trial.standing.lack if trial.is_running else "left it before it had passed its check and baked"
        return [
            Objection(
                f"{first} has applied this program, but {lack}, so nothing shows that it works for "
                f"{subject.step.id}. Run: {command('deploy', [first])}"
            )
        ]

    def _find_in_backend(self, project: Project, first: str) -> Stack | None:
        """Look in the backend for the stack `first`, which no stack file or config names."""
        search = BackendStacks(self.pipeline.estate, self.context.deployed.inventory)
        found = search.existing(search.new_stacks(project.name, stack_of(first)))
        return next((stack for stack in found if stack.id == first), None)
