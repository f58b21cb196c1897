"""`promotion`: deploy a program to a stack only after the stack that goes before it has applied it."""

from pulumi_pipeline.gates.gate import Gate, Objection, Subject, cannot_check, warning
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.ids import stack_of
from pulumi_pipeline.model.layout import Project, Stack
from pulumi_pipeline.model.wording import command
from pulumi_pipeline.workspace.config.declared import goes_first
from pulumi_pipeline.workspace.discovery.backend_stacks import BackendStacks
from pulumi_pipeline.workspace.graph.order import reach


class Promotion(Gate):
    name = "promotion"
    actions = ("deploy",)
    moments = ("plan", "apply")
    only_stacks = True

    def check(self, subject: Subject) -> list[Objection] | None:
        step, run, stacks = subject.step, subject.run, self.pipeline.stacks
        first = goes_first(self.config, step.id)
        if first is None:
            return None
        # An edge outranks promotion's order.
        is_ahead = (
            first in run.steps
            and run.steps[first].is_active
            and step.id not in reach([first], run.graph.producers)
        )
        if is_ahead and subject.moment == "plan":
            return None
        files = self.context.deployed.files
        # Its history has no success until its deletes are done, and those may come after this step's apply.
        if is_ahead and run.steps[first].state == "awaiting":
            tried = run.steps[first].planned.basis.files
            if tried and tried.program == files.digests(stacks[first]).program:
                return []
        earlier = stacks.get(first) or self._without_file(stacks[step.id].project, first)
        if earlier is None:
            reason = f"There is no {first} to go first, so nothing has tried this program before {step.id}."
            return [warning(reason)]
        applied = attempt(lambda: files.has_applied_program(earlier))
        if isinstance(applied, PipelineError):
            reason = f"Whether {first} has applied this program can't be told: {applied}"
            return [cannot_check(reason, step.protected)]
        reason = (
            f"{first} has never successfully applied this program. A preview doesn't prove that an apply "
            f"works, and {step.id} would be the first to try. Run: {command('deploy', [first])}"
        )
        return [] if applied else [Objection(reason)]

    def _without_file(self, project: Project, first: str) -> Stack | None:
        """Find the stack that goes first in the backend, for when no file or config names it."""
        search = BackendStacks(self.pipeline.estate, self.context.deployed.inventory)
        found = search.existing(search.new_stacks(project.name, stack_of(first)))
        return next((stack for stack in found if stack.id == first), None)
