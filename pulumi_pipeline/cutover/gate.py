"""`output-in-use`: take away nothing that a deployed consumer still needs."""

from collections.abc import Iterable, Iterator
from functools import partial
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.cutover.consumer_trial import outputs_used
from pulumi_pipeline.deployed.out_of_sight import unseen_consumers
from pulumi_pipeline.gates.gate import Gate, Objection, Subject, cannot_check, warning
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import OutputPatch, Plan
from pulumi_pipeline.model.values import UNKNOWN, has_secret, texts_in
from pulumi_pipeline.model.wording import command, some
from pulumi_pipeline.pulumi_cli.backend import backend_identity
from pulumi_pipeline.pulumi_cli.state.export import properties, resources_of
from pulumi_pipeline.sandboxes.gate import sandboxes_reading
from pulumi_pipeline.steps.runner import Snapshot, StepRun
from pulumi_pipeline.steps.stack.forecast import last_line
from pulumi_pipeline.steps.stack.unknowns import with_placeholders
from pulumi_pipeline.system.parallel import parallel_map

# A consumer in one of these states is in the run, and isn't applied by it.
_LEFT_BEHIND = ("failed", "held", "blocked")
# A shorter text would be found in values that have nothing to do with it.
_SHORTEST_PART = 6


class Loss(Struct, frozen=True):
    """What a deploy takes from its consumers."""

    removed: tuple[str, ...] = ()
    # It deletes or replaces resources that its outputs may hold.
    may_replace: bool = False
    # It deletes what an earlier run left standing for them.
    ends_cutover: bool = False


class OutputInUse(Gate):
    name = "output-in-use"
    actions = ("diff", "deploy", "destroy")
    moments = ("plan",)
    only_stacks = True

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        step, plan = subject.step, subject.step.plan
        if plan is None:
            return None
        destroys = self.request.action == "destroy" and plan.resources and not self.request.targets
        loss, run = self._loss(step, plan), subject.run
        if step.applied and step.applied.holds_deletes and (again := self._replaced_again(step, plan)):
            return [again]
        if not destroys and loss == Loss():
            return [] if self.name in step.gates and step.applied is None else None
        with self.context.phase(step.id, "checking consumers"), step.runner.place.clock.ticking(False):
            uses = self._uses_of_stack(step, run) if destroys else self._uses_of_outputs(step, run, loss)
            return [*uses, *self._unseen(step, run), *sandboxes_reading(self.context, step.id)]

    def _replaced_again(self, step: StepRun, plan: Plan) -> Objection | None:
        """In the second phase of a cutover, the consumers have just moved to what would go."""
        replaces = tuple(change for change in plan.resources if change.op == "replace")
        stack = self.pipeline.stacks[step.id]
        if not (replaces and _outputs_of_deleted(stack, replace(plan, resources=replaces))):
            return None
        return Objection(
            f"{step.id} would now replace {some(change.name for change in replaces)} again, which its "
            "consumers have just moved to. Find what makes it differ in each run, or set `cutover: false`."
        )

    def _unseen(self, step: StepRun, run: Snapshot) -> Iterator[Objection]:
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

    def _consumers(self, step: StepRun) -> dict[str, PipelineError | None]:
        """The stacks that read this one; and, with the error, those whose state can't be read."""
        by_producer, unread, _ = self.context.readers()
        found: dict[str, PipelineError | None] = {**dict.fromkeys(by_producer.get(step.id, ())), **unread}
        found.pop(step.id, None)
        backend = backend_identity(self.pipeline.stacks[step.id])
        if error := self.context.without_files.unlisted.get(backend):
            found["a stack with no file"] = error
        return found

    def _uses_of_stack(self, step: StepRun, run: Snapshot) -> Iterator[Objection]:
        """The deployed consumers that a destroy would leave behind."""
        consumers = self._consumers(step)
        for name in (run.graph.consumers(step.id) & self.pipeline.stacks.keys()) - consumers.keys():
            summary = self.context.deployed.inventory.known(self.pipeline.stacks[name])
            if summary and summary.resources and step.id in run.graph.declared_producers(name):
                consumers[name] = None
        for name, problem in sorted(consumers.items()):
            if name in run.steps and run.steps[name].is_active:
                continue
            if problem:
                yield self._unknown(name, step, (), problem)
            else:
                yield Objection(
                    f"{name} is deployed and needs {step.id}, and would be left on resources that are gone. "
                    f"Destroy it too: {command('destroy', [step.id], '--downstream')}"
                )

    def _uses_of_outputs(self, step: StepRun, run: Snapshot, loss: Loss) -> Iterator[Objection]:
        """The run itself moves the consumers that it has, unless a program can't do without an output."""
        consumers = self._consumers(step)
        for name in sorted(consumers.keys() & run.steps.keys()):
            if step.id in run.steps[name].planned.fails_without:
                yield Objection(
                    f"{name} still uses {_listed(loss.removed)}, and its program fails without it. Take out "
                    "that use too: one commit and one run can do both."
                )
            if run.steps[name].state not in _LEFT_BEHIND:
                del consumers[name]
        readable = [name for name, problem in consumers.items() if problem is None]
        stacks = self.context.readers().stacks
        tried = parallel_map(lambda name: self._use_by(stacks[name], step, loss), readable)
        for name, found in sorted((consumers | dict(zip(readable, tried, strict=True))).items()):
            if isinstance(found, PipelineError):
                yield self._unknown(name, step, loss.removed, found)
            elif found:
                yield found

    def _unknown(
        self, consumer: str, step: StepRun, outputs: Iterable[str], error: PipelineError
    ) -> Objection:
        reason = f"Whether {consumer} needs {_listed(outputs) or step.id} can't be told: {last_line(error)}"
        return cannot_check(reason, any(map(self.pipeline.is_protected, (step.id, consumer))))

    def _use_by(self, stack: Stack, producer: StepRun, loss: Loss) -> Objection | None:
        assert producer.plan is not None
        deployed, plan = self.context.deployed, producer.plan
        together = f"Deploy them together: {command('deploy', [producer.id], '--downstream')}"

        def not_moved(how: str) -> Objection:
            reason = f"{stack.id} {how}, and this run doesn't move it. {together}"
            return Objection(reason, refuses=self.pipeline.is_protected(stack.id))

        if loss.ends_cutover:
            last = deployed.inventory.history(stack).last_change()
            if producer.id in deployed.edges.behind(stack) or (last and not last.succeeded):
                return not_moved("hasn't moved off the old resources that this deletes")
        replaced = _outputs_of_deleted(self.pipeline.stacks[producer.id], plan) if loss.may_replace else ()
        if (loss.removed or replaced) and deployed.files.files_changed(stack) is not False:
            if not loss.removed:
                return not_moved(f"may use {_listed(replaced)}, of a resource that this deletes or replaces")
            return Objection(
                f"{stack.id} reads {producer.id}, and its files differ from its last apply, so no preview "
                f"can show that what is deployed does without {_listed(loss.removed)}. {together}"
            )

        def made_up(names: tuple[str, ...]) -> OutputPatch:
            unknown = OutputPatch(dict.fromkeys(names, UNKNOWN))
            return with_placeholders(unknown, plan.old_outputs, for_new_stack=False)

        trial = partial(outputs_used, self.context, producer, stack)
        if loss.removed and (used := trial(loss.removed, lambda names: OutputPatch(removed=names))):
            reason = f"{stack.id} still uses {_listed(used)}, and would break without it. Take out that use."
            return Objection(f"{reason} {together}")
        if replaced and (used := trial(replaced, made_up)):
            return not_moved(f"uses {_listed(used)}, of a resource that this deletes or replaces")
        return None

    def _loss(self, step: StepRun, plan: Plan) -> Loss:
        # An output is null between the phases of a cutover: it has gone already.
        removed = tuple(name for name in plan.output_changes.removed if plan.old_outputs[name] is not None)
        if not any(change.destructive for change in plan.resources) or self.request.action == "destroy":
            return Loss(removed)
        last = self.context.deployed.inventory.history(self.pipeline.stacks[step.id]).last_change()
        is_resumed = any(change.old_copy for change in plan.resources) or bool(last and last.is_mid_cutover)
        may_replace = bool(plan.output_changes.changed or _named_by_outputs(plan))
        return Loss(removed, may_replace, is_resumed and step.applied is None)


def _outputs_of_deleted(stack: Stack, plan: Plan) -> tuple[str, ...]:
    """The outputs that hold something of a resource which is deleted or replaced."""
    deleted = {change.urn for change in plan.resources if change.destructive}
    deleted |= {each.old_urn for each in plan.all_resources if each.urn in deleted and each.old_urn}
    resources = [each for each in resources_of(stack) if each.urn in deleted]
    texts = {text for each in resources for text in texts_in([each.id, properties(each.outputs)]) if text}

    def is_of_deleted(value: Any) -> bool:
        held = texts_in(value)
        return has_secret(value) or any(
            text == other or (len(text) >= _SHORTEST_PART and text in other)
            for other in held
            for text in texts
        )

    changing = (name for name in plan.output_changes.changed if is_of_deleted(plan.old_outputs[name]))
    return (*changing, *_named_by_outputs(plan))


def _named_by_outputs(plan: Plan) -> list[str]:
    """A resource with a fixed name is deleted before it is replaced, and its outputs don't show that."""
    return plan.outputs_naming(
        change for change in plan.resources if change.destructive and change.delete_first
    )


def _listed(outputs: Iterable[str]) -> str:
    return some(f"`{name}`" for name in outputs)
