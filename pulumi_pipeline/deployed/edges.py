"""What deployed states say about edges: who reads whom, and who holds old outputs."""

from collections import defaultdict
from collections.abc import Collection, Iterable
from functools import partial
from typing import NamedTuple

from pulumi_pipeline.model.errors import PipelineError, StepFailed, attempt
from pulumi_pipeline.model.history import Update
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.values import same
from pulumi_pipeline.pulumi_cli.state.export import export, summarize
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.workspace.graph.order import Graph
from pulumi_pipeline.workspace.pipeline import Pipeline


class Readers(NamedTuple):
    by_producer: dict[str, set[str]]
    # The stacks whose state can't be read, and which so may read any.
    unread: dict[str, PipelineError]
    # Every stack that was asked. One with no file may be no step of the pipeline.
    stacks: dict[str, Stack]

    @property
    def readable(self) -> list[Stack]:
        return [stack for step, stack in self.stacks.items() if step not in self.unread]


class DeployedEdges:
    def __init__(self, pipeline: Pipeline, inventory: Inventory) -> None:
        self._pipeline = pipeline
        self._inventory = inventory
        self._learnt: set[str] = set()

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

    def readers(self, among: Collection[Stack]) -> Readers:
        """Who reads whom, `ignore_edges` or not."""
        self._inventory.load(among)
        found = Readers(defaultdict(set), {}, {stack.id: stack for stack in among})
        for scope in self._pipeline.index.scopes_without_steps:
            if problem := self._pipeline.estate.projects[scope].problem:
                found.unread[scope] = problem
        for stack in among:
            summary = attempt(partial(self._inventory.summary, stack))
            if isinstance(summary, PipelineError):
                found.unread[stack.id] = summary
                continue
            for name in summary.references:
                for producer in self.producers_named(stack, name):
                    found.by_producer[producer] |= {stack.id} - {producer}
        return found

    def producers_named(self, consumer: Stack, name: str) -> list[str]:
        """Return the steps that one of this stack's references may mean."""
        return [each.id for each in self._pipeline.references.candidates(consumer, name)]

    def readers_among(self, steps: Iterable[str]) -> dict[str, set[str]]:
        stacks = self._pipeline.stacks_among(steps)
        return self.readers(stacks).by_producer if len(stacks) > 1 else {}

    def behind(self, consumer: Stack) -> list[str]:
        """The producers whose outputs have changed since this stack read them."""
        found = []
        for name, held in self._inventory.summary(consumer).references.items():
            step = self._pipeline.references.resolve(consumer, name)
            if step is None or step == consumer.id:
                continue
            producer = self._pipeline.stacks[step]
            current = self._inventory.summary(producer)
            differs = held is not None and held != current.outputs
            if current.resources and (differs or self._is_quietly_behind(consumer, producer, name)):
                found.append(step)
        return sorted(set(found))

    def moved_producers(self, consumer: Stack) -> list[str]:
        """As `behind`, but from the producers' states as they are now, and with those that are no steps."""
        elsewhere = []
        for name, held in self._inventory.summary(consumer).references.items():
            if step := self._pipeline.references.resolve(consumer, name):
                self._inventory.forget(self._pipeline.stacks[step])
            elif held is not None and held != summarize(export(consumer, name=name)).outputs:
                elsewhere.append(name)
        return [*self.behind(consumer), *elsewhere]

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
