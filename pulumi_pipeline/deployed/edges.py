"""What deployed states say about edges: who reads whom, and who holds old outputs."""

from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from functools import partial
from typing import NamedTuple

from pulumi_pipeline.deployed.outside import Outside, OutsideStacks
from pulumi_pipeline.model.errors import PipelineError, StepFailed, attempt
from pulumi_pipeline.model.history import Update
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.values import same
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.backend import backend_identity
from pulumi_pipeline.pulumi_cli.state.export import export
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.workspace.graph.order import Graph, reach
from pulumi_pipeline.workspace.pipeline import Pipeline


class Readers(NamedTuple):
    by_producer: dict[str, set[str]]
    # The stacks whose state can't be read, and which so may read any.
    unread: dict[str, PipelineError]
    # Every stack that was asked. Some may be no steps of the pipeline.
    stacks: dict[str, Stack]
    # Those of them that are outside the pipeline.
    outside: Outside

    @property
    def readable(self) -> list[Stack]:
        return [stack for step, stack in self.stacks.items() if step not in self.unread]

    def downstream_of(self, stacks: Iterable[str]) -> set[str]:
        """Return these stacks, and all that read them, directly or through others."""
        return reach(stacks, lambda name: self.by_producer.get(name, ()))

    def producers_of(self, consumer: str) -> set[str]:
        """Return the stacks that one reads, by its state or by what Pulumi Cloud says of it."""
        found = {producer for producer, consumers in self.by_producer.items() if consumer in consumers}
        return found | self.outside.reads.get(consumer, set())


class DeployedEdges:
    def __init__(self, pipeline: Pipeline, inventory: Inventory) -> None:
        self._pipeline = pipeline
        self._inventory = inventory
        self._learnt: set[str] = set()
        self.outside = OutsideStacks(pipeline, inventory)

    def add_edges(self, graph: Graph, steps: Iterable[str]) -> None:
        """Add these steps' deployed edges to the graph. A state that can't be read is an error."""
        stacks = self._pipeline.stacks_among(step for step in steps if step not in self._learnt)
        self._inventory.load(stacks)
        for stack in stacks:
            try:
                references = self._inventory.summary(stack).references
            except StepFailed as error:
                raise PipelineError(
                    f"The state of {stack.id} can't be read, so its edges are unknown: {error.message}",
                    "Fix access to it. If it is out of your reach for good, list it under `exclude`.",
                ) from None
            graph.add(self._pipeline.found_edges(stack, references, "state"))
            self._learnt.add(stack.id)

    def readers_in_backends_of(
        self, steps: Iterable[Stack], progress: Callable[[int, int], None], *, only_readers: bool = True
    ) -> Readers:
        """Return who reads whom in these steps' backends, with the stacks that are no steps."""
        backends = set(map(backend_identity, steps))
        ours = [stack for stack in self._pipeline.stacks.values() if backend_identity(stack) in backends]
        found = self.outside.search(ours, only_readers=only_readers)
        self._inventory.load(found.stacks.values(), progress=progress)
        return self.readers(ours, found)

    def readers(self, ours: Collection[Stack], outside: Outside | None = None) -> Readers:
        """Return who reads whom among these stacks, `ignore_edges` or not."""
        outside = outside or Outside()
        found = Readers(defaultdict(set), {}, outside.stacks | {stack.id: stack for stack in ours}, outside)
        among = found.stacks.values()
        self._inventory.load(among)
        for scope in self._pipeline.index.scopes_without_steps:
            if problem := self._pipeline.estate.projects[scope].problem:
                found.unread[scope] = problem
        for stack in among:
            summary = attempt(partial(self._inventory.summary, stack))
            if isinstance(summary, PipelineError):
                found.unread[stack.id] = summary
                continue
            if not summary.exists and stack.id in outside.reads:
                reads = some(sorted(outside.reads[stack.id]))
                found.unread[stack.id] = StepFailed(
                    f"Pulumi Cloud says that it reads {reads}, and doesn't show it to you."
                )
            for name in summary.references:
                for producer in self.producers_named(stack, name):
                    found.by_producer[producer] |= {stack.id} - {producer}
        return found

    def producers_named(self, consumer: Stack, name: str) -> list[str]:
        """Return the ids of the stacks that one of this stack's references may mean."""
        return [each.id for each in self._stacks_named(consumer, name)]

    def _stacks_named(self, consumer: Stack, name: str) -> list[Stack]:
        """Return the steps that a reference may mean, or else the stack outside the pipeline."""
        if self.outside.is_foreign(consumer) and consumer.organization and name.count("/") < 2:
            # Its backend keeps stacks by project, so a short name is one of its own project's.
            name = f"{consumer.organization}/{consumer.project.name}/{name.rpartition('/')[2]}"
        steps = self._pipeline.references.candidates(consumer, name)
        return steps or list(filter(None, [self.outside.named(consumer, name)]))

    def producers(self, consumer: Stack) -> dict[str, Stack]:
        """Return, by the name of each reference in a stack's state, the one other stack that it means."""
        names = self._inventory.summary(consumer).references
        found = {name: self._stacks_named(consumer, name) for name in names}
        return {name: each[0] for name, each in found.items() if len(each) == 1 and each[0].id != consumer.id}

    def readers_among(self, steps: Iterable[str]) -> dict[str, set[str]]:
        stacks = self._pipeline.stacks_among(steps)
        return self.readers(stacks).by_producer if len(stacks) > 1 else {}

    def behind(self, consumer: Stack) -> list[str]:
        """Return the producers, steps or not, whose outputs have changed since this stack read them."""
        found, references = [], self._inventory.summary(consumer).references
        for name, producer in self.producers(consumer).items():
            if name not in references:  # Another step's turn has updated the consumer in between.
                continue
            held, current = references[name], self._inventory.summary(producer)
            differs = held is not None and held != current.outputs
            if current.resources and (differs or self._is_quietly_behind(consumer, producer, name)):
                found.append(producer.id)
        return sorted(set(found))

    def changed_producers(self, consumer: Stack) -> list[str]:
        """As `behind`, but from the producers' states as they are now."""
        for producer in self.producers(consumer).values():
            self._inventory.forget(producer)
        return self.behind(consumer)

    def reads_unapplied(self, consumer: Stack, producers: set[str]) -> set[str]:
        """Return those of its producers whose outputs the stack may have read and not applied.

        A reference is written as soon as the program has read it, so after a failure it is newer than the
        resources, and no longer shows which outputs those were given.
        """
        if not self._has_renewed_references(consumer):
            return set()
        has_been_applied = self._last_whole_update(consumer) is not None
        return producers.intersection(self.behind(consumer)) if has_been_applied else producers

    def _last_whole_update(self, stack: Stack) -> Update | None:
        changes = self._inventory.history(stack).changes()
        return next((each for each in changes if each.result == "succeeded" and not each.targeted), None)

    def _has_renewed_references(self, stack: Stack) -> bool:
        newest = next((each for each in self._inventory.history(stack) if not each.is_annotation), None)
        return (
            not newest
            or newest != self._last_whole_update(stack)
            or self._inventory.has_unrecorded_write(stack)
        )

    def _is_quietly_behind(self, consumer: Stack, producer: Stack, name: str) -> bool:
        """Look for what a reference can't show: a rotated secret, or outputs read but never applied."""
        applied = self._last_whole_update(consumer)
        if applied is None:
            return False
        renewed = self._has_renewed_references(consumer)
        is_sealed = self._inventory.summary(consumer).references[name] is None
        if not (renewed or is_sealed or self._inventory.summary(producer).has_secret_outputs):
            return False
        produced = self._inventory.history(producer).last_change()
        if not self._inventory.has_unrecorded_write(producer) and (
            not produced or produced.time < applied.time
        ):
            return False
        if renewed:
            return True
        try:
            holder, source = export(consumer, reveal=True), export(producer, reveal=True)
        except PipelineError:
            return True  # Until they have been compared, they may differ.
        return not (holder and source and same(holder.references.get(name), source.outputs))
