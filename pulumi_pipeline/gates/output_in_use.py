"""`output-in-use`: take away nothing that a deployed consumer still needs."""

from collections.abc import Iterable, Iterator
from typing import Literal
from uuid import uuid4

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.deployed.out_of_sight import unseen_consumers
from pulumi_pipeline.estate.stack_file import read_stack_file
from pulumi_pipeline.gates.gate import Gate, Subject
from pulumi_pipeline.gates.verdicts import Objection, cannot_check, warning
from pulumi_pipeline.model.errors import PipelineError, StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import OutputPatch, Plan
from pulumi_pipeline.model.values import same
from pulumi_pipeline.model.wording import command, some
from pulumi_pipeline.stacks.backend import backend_identity
from pulumi_pipeline.stacks.inventory import side_by_side
from pulumi_pipeline.stacks.process import Clock
from pulumi_pipeline.steps.runner import Snapshot, Step
from pulumi_pipeline.steps.stack.forecast import differ, last_line
from pulumi_pipeline.steps.stack.previews import Previewer


class Use(Struct, frozen=True):
    """How one deployed consumer stands to what would go."""

    consumer: str
    finding: Literal["reads the stack", "needs the outputs", "has changed", "unknown"]
    outputs: tuple[str, ...] = ()
    problem: str = ""


class OutputInUse(Gate):
    name = "output-in-use"
    actions = ("diff", "deploy", "destroy")
    moments = ("plan",)

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        step, plan = subject.step, subject.step.plan
        if plan is None or step.id not in self.pipeline.stacks:
            return None
        destroys = self.request.action == "destroy" and plan.resources and not self.request.targets
        removed = plan.output_changes.removed
        if not (destroys or removed):
            return [] if self.name in step.gates else None
        with self.context.phase(step.id, "checking consumers"), step.runner.place.clock.ticking(False):
            uses = list(self._uses_of_step(step, subject.run) if destroys else self._uses_of(step, removed))
            unseen = list(self._unseen(step, subject.run))
        return [*objections(step.id, uses, step.protected), *unseen]

    def _unseen(self, step: Step, run: Snapshot) -> Iterator[Objection]:
        stacks = self.context.readers().stacks.values()
        for name in unseen_consumers(self.pipeline, self.context.deployed.inventory, step.id, stacks):
            reason = (
                f"Whether {name} needs {step.id} can't be told: Pulumi Cloud doesn't show it to you. "
                "Either it was never deployed, or you have no access to it."
            )
            # Creating it will tell, and that comes before any step is applied.
            if name in run.steps and run.steps[name].planned.new_stack_in:
                yield warning(reason)
            else:
                yield cannot_check(f"{reason} Ask for access, or pass: --allow {self.name}", step.protected)

    def _consumers(self, step: Step) -> dict[str, PipelineError | None]:
        """The stacks that read this one; and, with the error, those whose state can't be read."""
        by_producer, unread, _ = self.context.readers()
        found: dict[str, PipelineError | None] = {**dict.fromkeys(by_producer.get(step.id, ())), **unread}
        found.pop(step.id, None)
        backend = backend_identity(self.pipeline.stacks[step.id])
        if error := self.context.without_files.unlisted.get(backend):
            found["a stack with no file"] = error
        return found

    def _uses_of_step(self, step: Step, run: Snapshot) -> Iterator[Use]:
        """The deployed consumers that a destroy would leave behind."""
        consumers = self._consumers(step)
        for name in (run.graph.consumers(step.id) & self.pipeline.stacks.keys()) - consumers.keys():
            summary = self.context.deployed.inventory.known(self.pipeline.stacks[name])
            if summary and summary.resources and step.id in run.graph.declared_producers(name):
                consumers[name] = None
        for name, problem in sorted(consumers.items()):
            if name not in run.steps or not run.steps[name].is_active:
                yield (
                    Use(name, "unknown", problem=last_line(problem))
                    if problem
                    else Use(name, "reads the stack")
                )

    def _uses_of(self, step: Step, removed: tuple[str, ...]) -> Iterator[Use]:
        consumers = self._consumers(step)
        readable = [name for name, problem in consumers.items() if problem is None]
        stacks = self.context.readers().stacks
        tried = side_by_side(lambda name: self._try_without(step, stacks[name], removed), readable)
        for name, found in sorted((consumers | dict(zip(readable, tried, strict=True))).items()):
            if isinstance(found, PipelineError):
                yield Use(name, "unknown", removed, last_line(found))
            elif found:
                yield found

    def _try_without(self, producer: Step, stack: Stack, removed: tuple[str, ...]) -> Use | None:
        """Preview a consumer with and without the outputs."""
        deployed, place = self.context.deployed, producer.runner.place
        if deployed.files.files_changed(stack) is not False:
            return Use(stack.id, "has changed", removed)
        clock, scratch = (
            Clock(place.clock.limit, self.context.interrupt),
            place.scratch / f"without-{uuid4().hex}",
        )
        place = replace(place, clock=clock, scratch=scratch, say=lambda text: None, heard=set())
        previewer = Previewer(stack, place, deployed.inventory, read_stack_file(self.pipeline.estate, stack))

        def plan_without(names: tuple[str, ...]) -> Plan | None:
            def patch(name: str) -> OutputPatch | None:
                reads_it = any(
                    each.id == producer.id for each in self.pipeline.references.candidates(stack, name)
                )
                return OutputPatch(removed=names) if reads_it else None

            preview = previewer.relayed(patch)
            if preview.error and (not names or type(preview.error) is not StepFailed):
                raise preview.error
            if not preview.served:
                raise StepFailed(
                    preview.relay_problem or "its program reads the stack out of the relay's sight"
                )
            return None if preview.error else replace(preview.plan, old_outputs={})

        with clock.ticking():
            baseline = plan_without(())
            assert baseline is not None

            def is_needed(names: tuple[str, ...]) -> bool:
                plan = plan_without(names)
                return (
                    plan is None
                    or differ(baseline, plan)
                    or not same(dict(baseline.outputs), dict(plan.outputs))
                )

            if not is_needed(removed):
                return None
            singly = tuple(name for name in removed if is_needed((name,))) if 1 < len(removed) <= 5 else ()
        return Use(stack.id, "needs the outputs", singly or removed)


def objections(step: str, uses: Iterable[Use], protected: bool) -> Iterator[Objection]:
    for use in uses:
        names = some(f"`{name}`" for name in use.outputs)
        two_steps = (
            f"Do it in two steps. Keep the output until you have deployed {use.consumer} without it: "
            f"{command('deploy', [use.consumer], '--exclusive')}"
        )
        if use.finding == "reads the stack":
            yield Objection(
                f"{use.consumer} is deployed and needs {step}, and would be left on resources that are gone. "
                f"Destroy it too: {command('destroy', [step], '--downstream')}"
            )
        elif use.finding == "needs the outputs":
            yield Objection(f"{use.consumer} still uses {names}, and would break without it. {two_steps}")
        elif use.finding == "has changed":
            yield Objection(
                f"{use.consumer} reads {step}, and its files differ from its last apply, so no preview can "
                f"show that what is deployed does without {names}. {two_steps}"
            )
        else:
            yield cannot_check(
                f"Whether {use.consumer} needs {names or step} can't be told: {use.problem}", protected
            )
