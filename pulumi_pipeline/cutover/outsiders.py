"""Judges, from their states alone, the consumers that are no steps and that a run therefore can't update."""

from collections.abc import Collection, Iterable
from functools import partial

from pulumi_pipeline.cutover.loss import Loss
from pulumi_pipeline.cutover.output_uses import output_uses
from pulumi_pipeline.cutover.users import User
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.values import same
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.backend import backend_identity
from pulumi_pipeline.steps.context import RunContext
from pulumi_pipeline.steps.runner import Snapshot, StepRun
from pulumi_pipeline.steps.stack.forecast import last_line
from pulumi_pipeline.workspace.config.declared import is_ignored
from pulumi_pipeline.workspace.graph.order import reach

IF_ABANDONED = "If it is abandoned, name it under `ignore_edges`."


class Outsiders:
    """The outside consumers of one producer. Creating this makes the run search the producer's backend."""

    def __init__(self, context: RunContext, producer: Stack) -> None:
        self._context = context
        self._producer = producer
        self._outside = context.deployed.edges.outside
        context.look_outside(producer)

    def __contains__(self, name: str) -> bool:
        return name in self._context.readers().outside.stacks

    def describe(self, name: str) -> str:
        """Return a stack's id, and for an outsider where and by whom it was last deployed."""
        stack = self._context.readers().outside.stacks.get(name)
        return self._outside.describe(stack) if stack else name

    def only_warns_of(self, name: str) -> bool:
        """Tell whether a consumer's use is only a warning, as for a personal stack that reads a real one.

        Another repository's stack is never personal.
        """
        pipeline, stack = self._context.pipeline, self._context.readers().stacks.get(name)
        is_ours = not (stack and self._outside.is_foreign(stack))
        return is_ours and pipeline.is_personal(name) and not pipeline.is_personal(self._producer.id)

    def is_abandoned(self, name: str) -> bool:
        """Tell whether `ignore_edges` drops its edge to the producer, or each edge that leads there."""
        config, readers, producer = self._context.pipeline.config, self._context.readers(), self._producer.id
        if not config.ignore_edges or name not in self:
            return False
        between = readers.producers_of(name) & readers.downstream_of([producer])
        return is_ignored(config, name, producer) or (
            bool(between) and all(is_ignored(config, name, each) for each in between)
        )

    def unread(self) -> dict[str, PipelineError]:
        """Return the outsiders that could read the producer, through others too, and that we can't read."""
        readers, backend = self._context.readers(), backend_identity(self._producer)
        reached, reads = readers.downstream_of([self._producer.id]), readers.outside.reads
        return {
            name: error
            for name, error in readers.unread.items()
            if name in self
            and backend_identity(readers.stacks[name]) == backend
            and (name not in reads or reads[name] & reached)
            and not self.is_abandoned(name)
        }

    def among_users(self, loss: Loss, found: Iterable[User]) -> list[User]:
        """Return the users that were found, less the abandoned ones, and with those that can't be read."""
        unread = self.unread() if loss.was_exported else {}
        return [
            *(user for user in found if not self.is_abandoned(user.stack)),
            *(
                User(name, f"may use {loss.names}, and can't be read: {last_line(error).rstrip('.')}")
                for name, error in unread.items()
            ),
        ]

    def behind_outsiders(self, users: Iterable[User]) -> set[str]:
        """Return the outsiders among these users, and the stacks that can only move after those."""
        return self._context.readers().downstream_of([user.stack for user in users if user.stack in self])

    def need_of(self, name: str, removed: Collection[str]) -> str | None:
        """Say which of these outputs an outsider's state shows it to use, or may show."""
        readers, deployed, producer = self._context.readers(), self._context.deployed, self._producer
        stack, outputs = readers.stacks[name], deployed.inventory.state(producer).outputs
        named, has_readers = (
            partial(deployed.edges.producers_named, stack),
            bool(readers.by_producer.get(name)),
        )
        found = output_uses(
            deployed.inventory.state(stack), producer, outputs, named, has_readers=has_readers
        )
        held = {output: values for output in removed if (values := found.by_output.get(output))}
        uses = [f"`{output}`, in {some(each.where for each in values)}" for output, values in held.items()]
        # A state has values, and not the names that they were read by.
        kept = [value for output, value in outputs.items() if output not in removed]
        if held and all(any(same(outputs[output], value) for value in kept) for output in held):
            return (
                f"{self.describe(name)} may use {'; and '.join(uses)}, or another output of the same value."
            )
        if uses:
            return f"{self.describe(name)} still uses {'; and '.join(uses)}."
        if found.untraced:
            return (
                f"{self.describe(name)} may use {some(f'`{output}`' for output in removed)}, since "
                f"{some(each.where for each in found.untraced)} may be made from any output of {producer.id}."
            )
        return None


def has_only_to_wait(context: RunContext, step: StepRun, run: Snapshot) -> bool:
    """Tell whether an `up` can be skipped, because only deletes are left and they wait beyond this run."""
    plan, stack, deployed = step.plan, context.pipeline.stacks.get(step.id), context.deployed
    if not (plan and stack) or step.applied or context.request.refresh or context.request.targets:
        return False
    awaited = reach([step.id], lambda name: run.steps[name].ruling.waits_for if name in run.steps else ())
    changes = plan.output_changes
    # An output that is being removed is null between the phases.
    is_applied = all(name in changes.removed and plan.old_outputs[name] is None for name in changes.names)
    is_applied &= all(
        each.op == "delete" or (each.op == "forget" and not each.reason) for each in plan.resources
    )
    if not is_applied or awaited <= run.steps.keys():
        return False
    last = deployed.inventory.history(stack).last_change()
    return bool(
        last
        and last.is_mid_cutover
        and last.run
        and set(last.run.awaited.splitlines()) >= set(step.ruling.waits_for)
        and last.digests == step.planned.basis.files
        and not (last.targeted or last.unsettled or last.cut_short or last.unchecked)
        and not any(each.step == step.id for each in step.ruling.unproven)
        and not (deployed.inventory.has_unrecorded_write(stack) or deployed.edges.behind(stack))
    )
