"""The estate together with what `tasks.py` adds: every step, and the declared edges between them."""

import inspect
import os
import re
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from pathlib import Path
from typing import get_args

from pulumi_pipeline.extensions.extensions import Extensions
from pulumi_pipeline.extensions.outputs_file import OutputsFile
from pulumi_pipeline.extensions.python_step import Definition, Step, StepAction, Value, definition_of
from pulumi_pipeline.extensions.team_gate import TeamGate
from pulumi_pipeline.model.edges import Edge, LooseEnd, Origin
from pulumi_pipeline.model.errors import PipelineError, did_you_mean
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.ids import check_pattern, matches_any
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.redaction import never_mask
from pulumi_pipeline.repository.git import Git, find_root
from pulumi_pipeline.workspace.changes.files import StepFiles
from pulumi_pipeline.workspace.config.declared import (
    StepIndex,
    check_promotion_ends,
    declared_edges,
    idle_patterns,
    is_ignored,
)
from pulumi_pipeline.workspace.discovery.estate import Estate
from pulumi_pipeline.workspace.graph.order import Graph
from pulumi_pipeline.workspace.graph.references import References
from pulumi_pipeline.workspace.graph.selection import why_no_stacks
from pulumi_pipeline.workspace.reports import is_report
from pulumi_pipeline.workspace.source import environment_edges, read_source_edges

_STEP_ID = re.compile(r"[^/\n]+(/[^/\n]+)+")
_LIST_IT = "Add it to `namespace(steps=[...])`."
_HOOK_ARGUMENTS = {
    "on_outputs": ("step", "outputs"),
    "on_destroy": ("step",),
    "before_run": ("action", "steps"),
    "on_finish": ("report",),
}


class Pipeline:
    def __init__(self, estate: Estate, extensions: Extensions, unnamed: frozenset[str] = frozenset()) -> None:
        self.estate = estate
        # Stacks that only the backend has, and that the selection doesn't name.
        self.unnamed = unnamed
        self.config = estate.config
        self.stacks = estate.stacks
        # In a sandbox, copies stand in `stacks` under their bases' ids, and this has the bases.
        self.real_stacks = estate.stacks
        self.extensions = extensions
        self.python = _definitions(estate, extensions.steps)
        _check_gates(extensions.gates)
        self.index = StepIndex(sorted([*self.stacks, *self.python]), estate.scopes_in_use())
        never_mask(self._public_names())
        self.declared = [*declared_edges(self.config, self.index), *self._python_edges()]
        self.warnings = (
            *estate.warnings,
            *why_no_stacks(estate, self.index),
            *idle_patterns(self.config, self.index),
            *self._unlisted(),
        )
        check_promotion_ends(self.config, self.stacks)
        _check_hooks(extensions)
        hook = extensions.on_outputs
        self._output_files: set[str] = set()
        if isinstance(hook, OutputsFile):
            hook.check(list(self.stacks))
            self._output_files = set(map(hook.path_for, self.stacks))

    def _public_names(self) -> Iterator[str]:
        """Yield each step's id, and how its log's name and its URNs spell that."""
        for step in (*self.stacks, *self.python):
            yield from (step, step.replace("/", "-"))
        for stack in self.stacks.values():
            yield from (
                f"urn:pulumi:{stack.name}::{stack.project.name}::",
                f"{stack.project.name}-{stack.name}",
            )

    @cached_property
    def git(self) -> Git | None:
        return Git(self.estate.root) if find_root(self.estate.root) else None

    @cached_property
    def references(self) -> References:
        return References(self.estate)

    @cached_property
    def files(self) -> StepFiles:
        return StepFiles(self.estate, self.index, self.is_ours)

    def with_stacks(self, more: Sequence[Stack], *, unnamed: bool = False) -> "Pipeline":
        ids = self.unnamed | {stack.id for stack in more if unnamed}
        return Pipeline(self.estate.with_stacks(more), self.extensions, ids) if more else self

    def stacks_among(self, steps: Iterable[str]) -> list[Stack]:
        return [self.stacks[step] for step in steps if step in self.stacks]

    def new_graph(self) -> Graph:
        return Graph(self.declared)

    def is_protected(self, step: str) -> bool:
        return matches_any(self.config.protected_stacks, step)

    def is_removed(self, step: str) -> bool:
        return step in self.stacks and self.stacks[step].removed

    def is_personal(self, step: str) -> bool:
        """Tell whether a step is one of the `sandbox_stacks`, which nobody else relies on."""
        return matches_any(self.config.sandbox_stacks, step) and not self.is_protected(step)

    def producer_of(self, consumer: Stack, name: str) -> str | None:
        """The step that a reference leads to, unless `ignore_edges` drops that edge."""
        producer = self.references.resolve(consumer, name)
        dropped = (
            producer is None or producer == consumer.id or is_ignored(self.config, consumer.id, producer)
        )
        return None if dropped else producer

    def found_edges(self, consumer: Stack, names: Iterable[str], origin: Origin) -> list[Edge]:
        producers = (self.producer_of(consumer, name) for name in names)
        return [Edge(consumer.id, producer, origin) for producer in producers if producer]

    def keep(self, edges: Iterable[Edge]) -> list[Edge]:
        return [edge for edge in edges if not is_ignored(self.config, edge.consumer, edge.producer)]

    def environment_edges(self, steps: Iterable[str]) -> list[Edge]:
        """Return the edges that the stacks among these steps have through their ESC environments."""
        return self.keep(environment_edges(self.estate, self.stacks_among(steps)))

    def source_edges(self, steps: Iterable[str]) -> tuple[list[Edge], list[LooseEnd]]:
        """Return the edges that these steps' files show, and the references that lead to no step."""
        edges, loose_ends = read_source_edges(self.estate, self.stacks_among(steps))
        return self.keep(edges), loose_ends

    def owners(self, path: str) -> set[str]:
        """The steps that have this among their files. A Python step's is the one that defines it."""
        return self.files.owners(path).union(self._defined_in.get(path, ()))

    @cached_property
    def _defined_in(self) -> dict[str, list[str]]:
        steps = self.python.values()
        return grouped((self.estate.relative(Path(step.defined_in).resolve()), step.id) for step in steps)

    def is_ours(self, path: str) -> bool:
        """Whether this is an output file or a report, which a run writes and no program reads."""
        return path in self._output_files or is_report(os.path.join(self.estate.root, path))

    def _unlisted(self) -> Iterator[str]:
        for step in sorted(self.extensions.made_steps - self.python.keys()):
            yield f"tasks.py makes the step {step}, which never runs. {_LIST_IT}"
        for gate in sorted(self.extensions.made_gates - {each.name for each in self.extensions.gates}):
            yield f"tasks.py makes the gate {gate}, which is never asked. Add it to `namespace(gates=[...])`."

    def _python_edges(self) -> Iterator[Edge]:
        for step in self.python.values():
            for value in step.takes:
                if not isinstance(value, Step) and value.id not in self.stacks:
                    raise PipelineError(
                        f"{step.id} takes the outputs of {value.id}, which is no stack.",
                        did_you_mean(value.id, self.stacks),
                    )
                if isinstance(value, Step) and value.id not in self.python:
                    raise PipelineError(
                        f"{step.id} takes the value of {value.id}, which is not among the steps.",
                        _LIST_IT,
                    )
                yield Edge(step.id, value.id, "python")
            yield from (Edge(step.id, other, "python") for other in self._matching(step, step.needs))
            yield from (Edge(other, step.id, "python") for other in self._matching(step, step.before))

    def _matching(self, step: Definition, patterns: Iterable[str]) -> Iterator[str]:
        for pattern in patterns:
            found = self.index.matching(check_pattern(pattern))
            if not found:
                raise PipelineError(
                    f"{step.id} has an edge to {pattern}, which matches no step.",
                    _LIST_IT if pattern in self.extensions.made_steps else self.index.guess(pattern),
                )
            yield from found


def _check_hooks(extensions: Extensions) -> None:
    """Now, since a hook is first called after its stack is applied."""
    for name, arguments in _HOOK_ARGUMENTS.items():
        hook = getattr(extensions, name)
        if hook is None:
            continue
        if not callable(hook):
            raise PipelineError(
                f"`namespace({name}=...)` was given {hook!r}, which is not a function.",
                "Pass one function. It may call several.",
            )
        _check_takes(hook, arguments, f"The {name} hook")


def _check_gates(gates: Iterable[object]) -> None:
    names = set()
    for gate in gates:
        if not isinstance(gate, TeamGate):
            raise PipelineError(
                f"`namespace(gates=...)` was given {gate!r}, which is not a gate.",
                'Decorate it with @gate("its-name").',
            )
        if gate.name in names:
            raise PipelineError(f"Two gates are called {gate.name}.", "Give one of them another name.")
        names.add(gate.name)
        _check_takes(gate.function, ["plan"], f"The gate {gate.name}")


def _check_takes(function: Callable[..., object], arguments: Sequence[str], whose: str) -> None:
    try:
        # A decorator may supply arguments, so its wrapper is the one to ask.
        signature = inspect.signature(function, follow_wrapped=False)
    except (TypeError, ValueError):
        return
    try:
        signature.bind(*arguments)
    except TypeError:
        takes, given = ", ".join(signature.parameters), ", ".join(arguments)
        raise PipelineError(
            f"{whose} takes ({takes}), and is called with ({given}).",
            "Give its function one parameter for each of those.",
        ) from None


def _definitions(estate: Estate, steps: Iterable[object]) -> dict[str, Definition]:
    found: dict[str, Definition] = {}
    for step in steps:
        if not isinstance(step, Step):
            raise PipelineError(
                f"`namespace(steps=...)` was given {step!r}, which is not a step.",
                "Decorate it with @step(...).",
            )
        made = definition_of(step)
        if not _STEP_ID.fullmatch(made.id):
            raise PipelineError(f"{made.id!r} can't be a step's id.", "Give the step a scope and a name.")
        if made.id in found or made.id in estate.stacks:
            raise PipelineError(f"Two steps are called {made.id}.", "Give the Python step another name.")
        if not made.actions or not made.actions <= set(get_args(StepAction)):
            raise PipelineError(
                f"{made.id} has the actions {sorted(made.actions)}.",
                f"Choose from {', '.join(get_args(StepAction))}.",
            )
        if not all(isinstance(value, Value) for value in made.takes):
            raise PipelineError(
                f"{made.id} takes something that is not a step's value.",
                "Pass another step, or stack_outputs('<scope>/<stack>').",
            )
        _check_takes(made.function, ["context", *(value.id for value in made.takes)], made.id)
        if made.fallback:
            _check_takes(made.fallback, [], f"The fallback of {made.id}")
        found[made.id] = made
    return found
