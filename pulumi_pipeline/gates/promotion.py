"""`promotion`: apply only a program that the stack before this one has applied."""

from collections.abc import Iterable, Iterator

from pulumi_pipeline.estate.backend_stacks import BackendStacks
from pulumi_pipeline.estate.declared import goes_first
from pulumi_pipeline.estate.graph import reach
from pulumi_pipeline.gates.gate import Gate, Subject
from pulumi_pipeline.gates.verdicts import Objection, cannot_check, warning
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.ids import stack_of
from pulumi_pipeline.model.layout import Project, Stack
from pulumi_pipeline.model.wording import command


class Promotion(Gate):
    name = "promotion"
    actions = ("deploy",)
    moments = ("plan", "apply")

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        step, run, stacks = subject.step, subject.run, self.pipeline.stacks
        first = goes_first(self.config, step.id) if step.id in stacks else None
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
        tried = (
            run.steps[first].planned.basis.files
            if is_ahead and run.steps[first].state == "awaiting"
            else None
        )
        if tried and tried.program == files.digests(stacks[first]).program:
            return []
        earlier = stacks.get(first) or self._without_file(stacks[step.id].project, first)
        applied = attempt(lambda: files.has_applied_program(earlier)) if earlier else None
        return objections(step.id, first, applied, step.protected)

    def _without_file(self, project: Project, first: str) -> Stack | None:
        search = BackendStacks(self.pipeline.estate, self.context.deployed.inventory)
        found = search.existing(search.new_stacks(project.name, stack_of(first)))
        return next((stack for stack in found if stack.id == first), None)


def objections(
    step: str, first: str, applied: bool | PipelineError | None, protected: bool
) -> Iterator[Objection]:
    """`applied` is None when the scope has no such stack."""
    if applied is None:
        yield warning(f"There is no {first} to go first, so nothing has tried this program before {step}.")
    elif isinstance(applied, PipelineError):
        yield cannot_check(f"Whether {first} has applied this program can't be told: {applied}", protected)
    elif not applied:
        yield Objection(
            f"{first} has never successfully applied this program. A preview doesn't prove that an apply "
            f"works, and {step} would be the first to try. Run: {command('deploy', [first])}"
        )
