"""The steps that a selection takes, in order, with their edges: what `list` and `graph` show."""

from collections.abc import Callable, Iterable, Iterator

from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.engine.ordering import with_promotion
from pulumi_pipeline.engine.selector import Choice, Selector, learn_upstream
from pulumi_pipeline.model.edges import ListedStep, Listing, LooseEnd
from pulumi_pipeline.model.ids import scope_of, stack_of
from pulumi_pipeline.model.request import Selection
from pulumi_pipeline.workspace.graph.cycles import cycle_error
from pulumi_pipeline.workspace.graph.order import Graph, in_order


class View:
    """A selection, made with the edges that source shows; and, with `from_state`, those of the states."""

    def __init__(self, deployed: Deployed, selection: Selection, *, from_state: bool = False) -> None:
        self._deployed = deployed
        self._pipeline = deployed.pipeline
        self._from_state = from_state or selection.pending
        self._follows_edges = selection.downstream or selection.upstream
        self._read: set[str] = set()
        self._loose_ends: set[LooseEnd] = set()
        self.graph = self._pipeline.new_graph()
        self.choice: Choice = Selector(deployed, selection, self.graph, self._find_edges).select("list")

    def _find_edges(self, graph: Graph, steps: Iterable[str]) -> None:
        pipeline = self._pipeline
        unread = [step for step in steps if step in pipeline.stacks and step not in self._read]
        self._read.update(unread)
        edges, loose_ends = pipeline.source_edges(unread)
        graph.add(edges)
        self._loose_ends.update(loose_ends)
        if self._from_state:
            self._deployed.edges.add_edges(graph, unread)
            for stack in pipeline.stacks_among(unread):
                for name in self._deployed.inventory.summary(stack).references:
                    if pipeline.references.resolve(stack, name) is None:
                        self._loose_ends.add(LooseEnd(stack.id, "external", name))

    def listing(self, task_of: Callable[[str], str]) -> Listing:
        pipeline, graph, why = self._pipeline, self.graph, self.choice.why
        learn_upstream(graph, why, self._find_edges)
        cycle = cycle_error(graph, why)
        waits = graph.waits(why)
        order = list(in_order(waits if cycle else with_promotion(pipeline.config, waits, pipeline.stacks)))
        steps = (
            ListedStep(
                id=step,
                scope=scope_of(step),
                stack=stack_of(step),
                project=pipeline.stacks[step].project.name if step in pipeline.stacks else None,
                task=task_of(step),
                needs=tuple(sorted(graph.producers(step))),
                why=tuple(why[step]),
            )
            for step in order
        )
        return Listing(
            steps=tuple(steps),
            edges=tuple(edge for step in order for edge in graph.edges_into(step)),
            loose_ends=tuple(sorted(end for end in self._loose_ends if end.consumer in why)),
            warnings=(*self.choice.notes, *self._unknown_edges(), *([str(cycle)] if cycle else ())),
        )

    def _unknown_edges(self) -> Iterator[str]:
        """A run follows the edges in deployed state, which source may not show."""
        if self._follows_edges and self._read and not self._from_state:
            yield (
                "These are the edges that source shows. A run also follows those in deployed state, and may "
                "take more steps. Add --deployed to see them."
            )
