"""`output-in-use`: take away no object, output or stack that a deployed consumer still needs.

`rule.py` decides about objects. This gate gives its refusals, and itself checks outputs and whole stacks.
"""

from collections.abc import Iterable, Iterator

from pulumi_pipeline.cutover.consumer_trial import Previews
from pulumi_pipeline.cutover.outsiders import IF_ABANDONED, Outsiders
from pulumi_pipeline.cutover.rule import GATE
from pulumi_pipeline.deployed.out_of_sight import unseen_consumers
from pulumi_pipeline.gates.gate import Gate, Objection, Subject, warning
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.wording import command, some
from pulumi_pipeline.sandboxes.gate import sandboxes_reading
from pulumi_pipeline.steps.runner import Ruling, Snapshot, StepRun
from pulumi_pipeline.steps.stack.forecast import last_line
from pulumi_pipeline.system.parallel import parallel_map

# A consumer in one of these states is in the run, and the run won't apply it.
_LEFT_BEHIND = ("failed", "held", "blocked")


class OutputInUse(Gate):
    name = GATE
    actions = ("diff", "deploy", "destroy")
    moments = ("plan", "apply")
    only_stacks = True

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        step, plan, run = subject.step, subject.step.plan, subject.run
        if plan is None:
            return None
        if subject.moment == "apply":
            return self._before_apply(step, run)
        destroys = self.context.destroys(step.id) and plan.resources and not self.request.targets
        # An output is null between the phases of a cutover: it has gone already.
        removed = tuple(name for name in plan.output_changes.removed if plan.old_outputs[name] is not None)
        deletes = step.ruling.deletes
        if not (destroys or removed or deletes):
            return [] if self.name in step.gates and step.applied is None else None
        with self.context.phase(step.id, "checking consumers"), step.runner.place.clock.ticking(False):
            if destroys:
                found = list(self._left_without_stack(step, run))
                # What each of those uses would only say the same again.
                found += [] if any(each.refuses for each in found) else _objections(step.ruling)
            else:
                found = [*_objections(step.ruling), *self._left_without_outputs(step, run, removed)]
            if destroys or removed or (deletes and deletes.were_exported):
                found += [*self._unseen(step, run), *sandboxes_reading(self.context, step.id)]
        return found

    def _before_apply(self, step: StepRun, run: Snapshot) -> list[Objection] | None:
        """Ask again about deletes that can't be held back later. Without a refusal, the verdict stands."""
        deletes = step.ruling.deletes
        if not (deletes and deletes.has_any_at_once) or self.name in self.request.allow:
            return None
        ruling = deletes.ruling_afresh(run)
        return _objections(ruling) if ruling.refusals else None

    def _objection(self, consumer: str, producer: str, reason: str) -> Objection:
        """A personal stack never stands in the way of a real one."""
        return Objection(reason, refuses=not self._outsiders(producer).only_warns_of(consumer))

    def _outsiders(self, producer: str) -> Outsiders:
        return Outsiders(self.context, self.pipeline.stacks[producer])

    def _unseen(self, step: StepRun, run: Snapshot) -> Iterator[Objection]:
        stacks = self.pipeline.stacks_among(self.context.readers().stacks)
        for name in unseen_consumers(self.pipeline, self.context.deployed.inventory, step.id, stacks):
            reason = (
                f"Whether {name} needs {step.id} can't be told: Pulumi Cloud doesn't show it to you. "
                "Either it was never deployed, or you have no access to it."
            )
            # Creating it will tell, and that comes before any step is applied.
            if name in run.steps and run.steps[name].planned.new_stack_in:
                yield warning(reason)
            else:
                yield self._objection(name, step.id, f"{reason} Ask for access, or pass: --allow {self.name}")

    def _consumers(self, step: StepRun) -> dict[str, PipelineError | None]:
        """Return the stacks that read this one, and those whose state can't be read, with the error."""
        outsiders, readers = self._outsiders(step.id), self.context.readers()
        reading = (name for name in readers.by_producer.get(step.id, ()) if not outsiders.is_abandoned(name))
        unread = {
            name: error
            for name, error in outsiders.unread().items()
            if step.id in readers.outside.reads.get(name, [step.id])
        }
        return {
            **dict.fromkeys(reading),
            **self.context.unread_beside(self.pipeline.stacks[step.id]),
            **unread,
        }

    def _left_without_stack(self, step: StepRun, run: Snapshot) -> Iterator[Objection]:
        consumers, outsiders = self._consumers(step), self._outsiders(step.id)
        for name in (run.graph.consumers(step.id) & self.pipeline.stacks.keys()) - consumers.keys():
            summary = self.context.deployed.inventory.known(self.pipeline.stacks[name])
            if summary and summary.resources and step.id in run.graph.declared_producers(name):
                consumers[name] = None
        for name, problem in sorted(consumers.items()):
            if self._will_let_go(name, step, run):
                continue
            if problem:
                yield self._unknown(name, step, (), problem)
            elif name in outsiders:
                yield self._objection(
                    name,
                    step.id,
                    f"{outsiders.describe(name)} reads {step.id}, and would be left on resources that are "
                    f"gone. It must first be deployed without that reference. {IF_ABANDONED}",
                )
            elif self.pipeline.is_removed(step.id):
                yield self._objection(
                    name,
                    step.id,
                    f"{name} still reads {step.id}, and would be left on resources that are gone. Take that "
                    "reference out and deploy both together, or list it under `removed` too.",
                )
            else:
                yield self._objection(
                    name,
                    step.id,
                    f"{name} is deployed and needs {step.id}, and would be left on resources that are gone. "
                    f"Destroy it too: {command('destroy', [step.id], '--downstream')}",
                )

    def _will_let_go(self, consumer: str, step: StepRun, run: Snapshot) -> bool:
        """Tell whether the run will destroy a consumer, or deploy a program of it that reads this no more."""
        other = run.steps.get(consumer)
        if other is None or not other.is_active:
            return False
        if self.context.destroys(consumer):
            return True
        reads = any(
            each.producer == step.id and each.origin == "plan" for each in run.graph.edges_into(consumer)
        )
        return other.state != "done" and not reads

    def _left_without_outputs(
        self, step: StepRun, run: Snapshot, removed: tuple[str, ...]
    ) -> Iterator[Objection]:
        """The run itself updates the consumers that it has, unless a program can't do without an output."""
        consumers = self._consumers(step) if removed else {}
        for name in sorted(consumers.keys() & run.steps.keys()):
            if step.id in run.steps[name].planned.fails_without:
                yield Objection(
                    f"{name} still uses {_listed(removed)}, and its program fails without it. Take out "
                    "that use too: one commit and one run can do both."
                )
            if run.steps[name].state not in _LEFT_BEHIND:
                del consumers[name]
        readable = [name for name, problem in consumers.items() if problem is None]
        tried = parallel_map(lambda name: self._need_of(name, step, removed), readable)
        for name, found in sorted((consumers | dict(zip(readable, tried, strict=True))).items()):
            if isinstance(found, PipelineError):
                yield self._unknown(name, step, removed, found)
            elif found and name in self._outsiders(step.id):
                advice = (
                    f"Keep the output until that stack has been deployed without it. {IF_ABANDONED} "
                    f"If its team says that it doesn't use it, pass: --allow {self.name}"
                )
                yield self._objection(name, step.id, f"{found} {advice}")
            elif found:
                verb = "revert" if self.request.revert else "deploy"
                together = command(verb, [step.id], "--downstream", sandbox=self.request.sandbox)
                yield self._objection(name, step.id, f"{found} Deploy them together: {together}")

    def _unknown(
        self, consumer: str, step: StepRun, outputs: Iterable[str], error: PipelineError
    ) -> Objection:
        reason = f"Whether {consumer} needs {_listed(outputs) or step.id} can't be told: {last_line(error)}"
        if consumer in self._outsiders(step.id):
            reason = f"{reason.rstrip('.')}. {IF_ABANDONED}"
        return self._objection(consumer, step.id, reason)

    def _need_of(self, name: str, producer: StepRun, removed: tuple[str, ...]) -> str | None:
        if name in (outsiders := self._outsiders(producer.id)):
            return outsiders.need_of(name, removed)
        stack = self.context.readers().stacks[name]
        if self.context.deployed.files.files_changed(stack) is not False:
            return (
                f"{stack.id} reads {producer.id}, and its files differ from its last apply, so no preview "
                f"can show that what is deployed does without {_listed(removed)}."
            )
        used = Previews(self.context, producer, stack).outputs_needed(producer.id, removed)
        return (
            f"{stack.id} still uses {_listed(used)}, and would break without it. Take out that use."
            if used
            else None
        )


def _objections(ruling: Ruling) -> list[Objection]:
    return [*map(Objection, ruling.refusals), *map(warning, ruling.warnings)]


def _listed(outputs: Iterable[str]) -> str:
    return some(f"`{name}`" for name in outputs)
