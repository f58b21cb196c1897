"""Turns a selection into steps, each with the reason that it is there."""

from collections.abc import Callable, Collection, Iterable

from msgspec import Struct

from pulumi_pipeline.deployed.deployed import IS_REMOVED, Deployed
from pulumi_pipeline.deployed.out_of_sight import unseen_environments
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.ids import scope_of
from pulumi_pipeline.model.request import Selection
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.repository.commits import current_branch, resolve
from pulumi_pipeline.system.parallel import parallel_map
from pulumi_pipeline.workspace.changes.attribution import attribute, find_base, paths_since
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE
from pulumi_pipeline.workspace.discovery.stack_names import unprotected_look_alikes
from pulumi_pipeline.workspace.graph.order import Graph, reach
from pulumi_pipeline.workspace.graph.selection import check_readable, is_within, named_steps, passed_over

# Adds the found edges of these consumers to the graph: from deployed state in a run, from source in a view.
FindEdges = Callable[[Graph, Iterable[str]], None]


class Choice(Struct):
    """The selected steps, each with the reasons why it was selected, and notes for the user."""

    why: dict[str, list[str]] = {}
    # Consumers that only `--downstream` brought in: they run only if a producer gives them cause.
    conditional: set[str] = set()
    notes: list[str] = []
    # Those of the notes that say how to destroy a stack whose files were deleted.
    orphans: list[str] = []

    def add(self, steps: Iterable[str], reason: Callable[[str], str]) -> None:
        for step in set(steps) - self.why.keys():
            self.why[step] = [reason(step)]


class Selector:
    def __init__(self, deployed: Deployed, selection: Selection, graph: Graph, find_edges: FindEdges) -> None:
        self._deployed = deployed
        self._pipeline = deployed.pipeline
        self._selection = selection
        self._graph = graph
        self._find_edges = find_edges
        self._choice = Choice(notes=list(self._pipeline.warnings))

    def select(self, verb: str, only: Collection[str] | None = None) -> Choice:
        """Return the steps that the selection takes. `only` limits them to those of a reviewed plan."""
        selection, choice = self._selection, self._choice
        if verb == "destroy" and selection.upstream:
            raise PipelineError("destroy doesn't take --upstream.", "Name each step that is to be destroyed.")
        if selection.exclusive and selection.upstream:
            raise PipelineError("--exclusive and --upstream contradict each other.", "Give one or the other.")
        estate = self._pipeline.estate
        # A broken project may have steps that can't be seen.
        taken_whole = estate.scopes_in_use() if selection.all else []
        check_readable(estate, [selection.scope] if selection.scope else taken_whole)
        named = [
            step
            for step in named_steps(self._pipeline.index, selection)
            if is_within(selection, step)
            and (only is None or step in only)
            and step not in self._pipeline.unnamed
        ]
        if selection.changed:
            self._add_changed(set(named), verb)
        if selection.pending:
            self._add_pending(named)
        if not (selection.changed or selection.pending):
            choice.why = {step: [] for step in named}
        if choice.why and only is None:
            self._widen(verb)
        if not (selection.changed or selection.steps) and only is None:
            choice.notes += passed_over(estate, self._scopes_passed_over())
        check_readable(estate, map(scope_of, choice.why))
        choice.notes += unprotected_look_alikes(estate.config, choice.why.keys() & estate.stacks.keys())
        return choice

    def _scopes_passed_over(self) -> list[str]:
        """Return the selected scopes that give no step, since no file or config key names a stack."""
        pipeline = self._pipeline
        scopes = {*pipeline.index.scopes_without_steps, *map(scope_of, pipeline.unnamed)}
        if scopes:
            scopes -= set(map(scope_of, {*pipeline.index.steps} - pipeline.unnamed | self._choice.why.keys()))
        return sorted(scope for scope in scopes if self._selection.scope in (None, scope))

    def _add_changed(self, named: set[str], verb: str) -> None:
        git, selection = self._pipeline.git, self._selection
        if git is None:
            raise PipelineError("--changed needs a git repository.", "Select with --stack, --step or --all.")
        paths: Collection[str] | None = selection.pushed_paths
        if paths is None:
            base, name = find_base(git, selection.since)
            paths = [path for path in paths_since(git, base) if not self._pipeline.is_ours(path)]
            on_default = current_branch(git) in (None, name.partition("/")[2]) and base == resolve(
                git, "HEAD"
            )
            if verb == "deploy" and on_default and not (paths or selection.since or selection.pending):
                raise PipelineError(
                    "On a clean default branch, --changed can only ever find nothing.",
                    "To apply what was merged, use --pending. Or name a base with --since.",
                )
        changes = attribute(self._pipeline.files, paths, self._pipeline.owners, ask_backend=verb != "list")
        self._choice.why = {
            step: [f"changed: {some(files, 3)}"] for step, files in changes.by_step.items() if step in named
        }
        if CONFIG_FILE in paths:
            self._choice.add(filter(self._pipeline.is_removed, named), lambda step: IS_REMOVED)
        self._choice.notes += [*changes.warnings, *changes.orphans]
        self._choice.orphans = changes.orphans
        if changes.unowned and not self._choice.why:
            self._choice.notes.append(
                f"Changed, but part of no step: {some(changes.unowned, 10)}. If a program reads one, `watch` "
                "it."
            )

    def _add_pending(self, named: list[str]) -> None:
        pipeline = self._pipeline
        stacks = pipeline.stacks_among(named)
        self._deployed.inventory.load(stacks)
        pending = set()
        for stack, reasons in zip(stacks, parallel_map(self._deployed.why_pending, stacks), strict=True):
            if isinstance(reasons, PipelineError):
                raise PipelineError(
                    f"Whether {stack.id} is pending can't be told: {reasons.message}", reasons.hint
                )
            if reasons:
                self._choice.why.setdefault(stack.id, []).extend(reasons)
                pending.add(stack.id)
        # A move that stopped between its two writes has left no sign in its source.
        moved_in = (self._deployed.inventory.summary(stack).moved_in for stack in stacks)
        sources = {source for each in moved_in for source in each.values()} & set(named)
        self._choice.add(sources, lambda step: "a move from it is unfinished")
        pending |= sources
        up_to_date = (stack for stack in stacks if stack.id not in pending)
        self._choice.notes += unseen_environments(pipeline, self._deployed.inventory, up_to_date)

        def neighbours(step: str) -> set[str]:
            return self._graph.producers(step) | self._graph.consumers(step)

        python = pipeline.python.keys() & set(named)
        tied = reach(pending, lambda step: neighbours(step) & python)
        self._choice.add(tied, lambda step: f"tied to {some(sorted(neighbours(step) & tied))}")

    def consumers_to_cut_over(self, producers: Iterable[str]) -> set[str]:
        """Return the consumers that `--pending` may add, so that it finishes a cutover in one run."""
        selection = self._selection
        if not selection.pending or selection.exclusive:
            return set()
        named = {step for step in named_steps(self._pipeline.index, selection) if self._may_take(step)}
        self._find_edges(self._graph, named)
        return self._reach(set(producers), lambda step: self._graph.consumers(step) & named)

    def steps_between(self, steps: Collection[str]) -> set[str]:
        """Return the steps on a path from one pending step to another.

        They may pass a change on, and the later step's plan is only true if it is made against theirs.
        """
        return (self.consumers_to_cut_over(steps) & reach(steps, self._graph.producers)) - set(steps)

    def _widen(self, verb: str) -> None:
        """Add the consumers and producers that `--downstream`, `--upstream` and declared edges bring in."""
        graph, choice, selection = self._graph, self._choice, self._selection
        named, unnamed = set(choice.why), self._pipeline.unnamed
        certain = set(named)
        if selection.downstream:
            self._find_edges(graph, filter(self._may_take, self._pipeline.index.steps))
            added = self._reach(named, graph.consumers)
            choice.add(added, lambda step: f"consumer of {some(sorted(graph.producers(step) & added))}")
            certain = self._reach(
                named,
                lambda step: [
                    each for each in graph.consumers(step) if step in graph.declared_producers(each)
                ],
            )
        if selection.upstream:
            learn_upstream(graph, certain, self._find_edges)
            certain = self._reach(certain, graph.producers)
            choice.notes += producers_out_of_reach(self._deployed, certain)
        elif not selection.exclusive and verb != "destroy":
            certain = self._reach(certain, lambda step: graph.declared_producers(step) - unnamed)
        choice.add(certain, lambda step: f"needed by {some(sorted(graph.consumers(step) & certain))}")
        choice.conditional = choice.why.keys() - certain if verb in ("diff", "deploy") else set()

    def _reach(self, start: set[str], neighbours: Callable[[str], Iterable[str]]) -> set[str]:
        """Follow edges from these steps within the selection. `--pending` stops at a destroyed stack."""

        def stays_destroyed(step: str) -> bool:
            stack = self._pipeline.stacks.get(step)
            return self._selection.pending and stack is not None and self._deployed.was_destroyed(stack)

        return reach(
            start,
            lambda step: [
                each for each in neighbours(step) if self._may_take(each) and not stays_destroyed(each)
            ],
        )

    def _may_take(self, step: str) -> bool:
        return is_within(self._selection, step)


def producers_out_of_reach(deployed: Deployed, steps: Iterable[str]) -> list[str]:
    """Return a note on the stacks that these steps' states read, and that are no steps here."""
    pipeline = deployed.pipeline
    known = (stack for stack in pipeline.stacks_among(steps) if deployed.inventory.known(stack))
    read = {producer.id for stack in known for producer in deployed.edges.producers(stack).values()}
    others = sorted(read - pipeline.stacks.keys())
    return (
        [f"--upstream can't take {some(others)}: another repository or `exclude` has that."] if others else []
    )


def learn_upstream(graph: Graph, steps: Iterable[str], find_edges: FindEdges) -> None:
    """Find the edges of these steps and of all that they need, a level at a time."""
    seen: set[str] = set()
    level = set(steps)
    while level:
        find_edges(graph, sorted(level))
        seen |= level
        level = {producer for step in level for producer in graph.producers(step)} - seen
