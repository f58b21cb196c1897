"""Works out the selected steps, their order and their edges, for `list` and `graph`."""

from collections.abc import Callable, Iterable, Iterator

from msgspec.structs import replace

from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.engine.ordering import with_promotion
from pulumi_pipeline.engine.selector import Choice, Selector, learn_upstream
from pulumi_pipeline.model.edges import Edge, ListedStep, Listing, LooseEnd
from pulumi_pipeline.model.ids import scope_of, stack_of
from pulumi_pipeline.model.request import Selection
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.workspace.discovery.packages.graph import NOT_IMPORTED
from pulumi_pipeline.workspace.discovery.packages.manifests import join, upwards
from pulumi_pipeline.workspace.discovery.projects import program_folder
from pulumi_pipeline.workspace.graph.cycles import cycle_error
from pulumi_pipeline.workspace.graph.order import Graph, in_order

_MAKES_REFERENCE = r"StackReference *\("
_SOURCE_FILES = tuple(
    f"*.{suffix}" for suffix in ["py", "ts", "mts", "cts", "js", "mjs", "cjs", "go", "cs", "fs", "java", "kt"]
)


class View:
    """Selects steps by the edges that their source shows. With `from_state`, it adds the states' edges."""

    def __init__(self, deployed: Deployed, selection: Selection, *, from_state: bool = False) -> None:
        self._deployed = deployed
        self._pipeline = deployed.pipeline
        self._from_state = from_state or selection.pending
        self._follows_edges = selection.downstream or selection.upstream
        self._read: set[str] = set()
        self._loose_ends: set[LooseEnd] = set()
        # The files in which the source reader has found a reference.
        self._cited: set[str] = set()
        self.graph = self._pipeline.new_graph()
        self.choice: Choice = Selector(deployed, selection, self.graph, self._find_edges).select("list")

    def _find_edges(self, graph: Graph, steps: Iterable[str]) -> None:
        pipeline = self._pipeline
        unread = [step for step in steps if step in pipeline.stacks and step not in self._read]
        self._read.update(unread)
        edges, loose_ends = pipeline.source_edges(unread)
        graph.add(edges)
        self._loose_ends.update(loose_ends)
        places = [*(edge.where for edge in edges), *(end.where for end in loose_ends)]
        self._cited.update(where.rpartition(":")[0] for where in places)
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
        unsure = self._steps_with_unread_references()
        steps = (
            ListedStep(
                id=step,
                scope=scope_of(step),
                stack=stack_of(step),
                project=pipeline.stacks[step].project.name if step in pipeline.stacks else None,
                task=task_of(step),
                needs=tuple(sorted(graph.producers(step))),
                why=tuple(why[step]),
                may_need_more=step in unsure,
            )
            for step in order
        )
        return Listing(
            steps=tuple(steps),
            edges=tuple(edge for step in order for edge in graph.edges_into(step)),
            loose_ends=tuple(sorted(end for end in self._loose_ends if end.consumer in why)),
            warnings=(*self.choice.notes, *self._caveats(unsure), *([str(cycle)] if cycle else ())),
        )

    def with_outside_readers(self, listing: Listing, progress: Callable[[int, int], None]) -> Listing:
        """Add the stacks that are no steps, and that read the listed ones directly or through others."""
        listed = self._pipeline.stacks_among(step.id for step in listing.steps)
        readers = self._deployed.edges.readers_in_backends_of(listed, progress)
        others, reached = readers.outside.stacks, readers.downstream_of([stack.id for stack in listed])
        drawn = {stack.id for stack in listed} | (reached & others.keys())
        edges = [
            Edge(name, producer, "state")
            for name in sorted(others.keys() & (reached | readers.unread.keys()))
            for producer in sorted(readers.producers_of(name) & drawn)
        ]
        unread = readers.outside.unlisted | {
            name: readers.unread[name] for name in readers.unread.keys() & others
        }
        warnings = (f"What {name} reads can't all be told: {unread[name].message}" for name in sorted(unread))
        return replace(listing, outside=tuple(edges), warnings=(*listing.warnings, *warnings))

    def _steps_with_unread_references(self) -> set[str]:
        """Return the selected stacks that may make a reference whose name the source reader can't tell."""
        stacks = self._pipeline.stacks_among(self.choice.why)
        unsure = {end.consumer for end in self._loose_ends if end.kind == "unresolved"}
        for helper in self._unread_helpers():
            # If no manifest or `watch` says who uses it, anyone may.
            unsure |= self._pipeline.files.owners(helper) or {stack.id for stack in stacks}
        inventory = self._deployed.inventory
        return {
            stack.id
            for stack in stacks
            if stack.id in unsure and not (self._from_state and inventory.summary(stack).resources)
        }

    def _unread_helpers(self) -> list[str]:
        """List the source files outside every project that make a reference, and that no edge comes from."""
        git, estate = self._pipeline.git, self._pipeline.estate
        found = git and git.ask("grep", "-lzIE", "--untracked", _MAKES_REFERENCE, "--", *_SOURCE_FILES)
        if not found:
            return []
        programs = {
            join(estate.relative(folder))
            for project in estate.projects.values()
            for folder in (project.directory, program_folder(project.main or project.directory))
        }
        return [
            path
            for path in found.split("\0")
            if path
            and path not in self._cited
            and programs.isdisjoint(upwards(path))
            and not NOT_IMPORTED.search(path)
        ]

    def _caveats(self, unsure: set[str]) -> Iterator[str]:
        """Say where these edges may be fewer than those that a run follows, and how to see the rest."""
        if unsure:
            how = "" if self._from_state else "add --deployed, or "
            yield (
                f"What {some(sorted(unsure))} may need can't be told from the source, as when a helper makes "
                f"the reference. A run finds every reference by itself. To see them, {how}read "
                "`needs` in the report of `diff --json`."
            )
        if self._follows_edges and self._read and not self._from_state:
            yield (
                "These are the edges that source shows. A run also follows those in deployed state, and may "
                "take more steps. Add --deployed to see them."
            )
