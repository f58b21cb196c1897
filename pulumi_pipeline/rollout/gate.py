"""`verified`: a stack's `verify` command passes after each apply, and before its consumers follow it."""

from collections.abc import Iterator

from pulumi_pipeline.deployed.runs import run_id
from pulumi_pipeline.gates.gate import Gate, Objection, Subject
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.wording import command
from pulumi_pipeline.rollout.deletes import CHECK_GATE
from pulumi_pipeline.rollout.runner import VerifyingRunner
from pulumi_pipeline.rollout.standing import demands_on, version_of
from pulumi_pipeline.steps.runner import StepRun


class Verified(Gate):
    name = CHECK_GATE
    actions = ("deploy",)
    moments = ("plan", "apply", "applied")

    def check(self, subject: Subject) -> list[Objection] | None:
        step, runner = subject.step, subject.step.runner
        if subject.moment != "applied":
            waived = (Objection(each.as_waived) for each in step.ruling.waived if each.gate == self.name)
            return [*self._unchecked_producers(subject), *waived] or None
        if not (isinstance(runner, VerifyingRunner) and runner.is_check_due):
            return None
        problem = runner.check(step, is_waived=self.name in self.request.allow)
        if problem is None:
            return []
        found = [Objection(f"{step.id} didn't pass its check: {problem}")]
        if self.name not in self.request.allow:
            kept = ", and its old resources stand" if step.applied and step.applied.delays_deletes else ""
            advice = self._how_to_check(step.id) or self._how_to_go_back(step)
            found.append(Objection(f"Until it does, it is pending{kept}.{advice}"))
        return found

    def _how_to_go_back(self, step: StepRun) -> str:
        """Name the run that applied a version that this one has only checked, and so won't revert."""
        if self.request.revert or not (step.applied and step.applied.needed_no_up):
            return ""
        updates = self.context.deployed.inventory.history(self.pipeline.stacks[step.id]).changes()
        first = version_of(next(updates), updates)[0][-1]
        back = command("revert", (), "--run", run_id(step.id, first))
        return f" An earlier run applied this version, so this one doesn't revert it. To go back, run: {back}"

    def _how_to_check(self, step: str) -> str:
        if self.request.revert or self.request.revert_on_failure:
            return ""
        flags = () if self.request.sandbox else ("--pending", "--downstream")
        return f" To check it again, run: {command('deploy', [step], *flags, sandbox=self.request.sandbox)}"

    def _unchecked_producers(self, subject: Subject) -> Iterator[Objection]:
        """Object to following a producer whose last deploy hasn't passed its check, unless in a revert."""
        step, run = subject.step, subject.run
        producers = () if self.request.revert else sorted(run.graph.producers(step.id))
        for stack in self.context.within_reach(name for name in producers if name in self.pipeline.stacks):
            is_in_run = stack.id in run.steps and run.steps[stack.id].is_active
            is_a_base = self.request.in_sandbox and not stack.sandbox
            if is_in_run or is_a_base or not demands_on(self.config, stack).verify:
                continue
            owes = attempt(lambda: self._owes_check(stack))  # noqa: B023
            if isinstance(owes, PipelineError):
                yield Objection(f"Whether {stack.id} has passed its check can't be told: {owes.message}")
            elif owes:
                yield Objection(
                    f"{step.id} needs {stack.id}, which has not passed its check since its last deploy."
                    f"{self._how_to_check(stack.id)}"
                )

    def _owes_check(self, stack: Stack) -> bool:
        last = self.context.deployed.inventory.history(stack).last_change()
        return last is not None and last.unchecked
