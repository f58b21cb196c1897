"""`namespace()`: what a `tasks.py` calls."""

import os
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from functools import cache
from itertools import takewhile
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any, cast

from pulumi_pipeline.commands.invoke.tasks_file import CALLS, discover
from pulumi_pipeline.extensions.extensions import Extensions
from pulumi_pipeline.extensions.inputs import Published
from pulumi_pipeline.extensions.python_step import Outputs, Step
from pulumi_pipeline.extensions.team_gate import TeamGate
from pulumi_pipeline.model.ids import StepId
from pulumi_pipeline.model.report import Report
from pulumi_pipeline.repository.git import find_root
from pulumi_pipeline.system.bytecode import caching_bytecode
from pulumi_pipeline.workspace.config.file import check_config_is_at_root
from pulumi_pipeline.workspace.pipeline import Pipeline

if TYPE_CHECKING:
    from invoke.collection import Collection


def namespace(
    *,
    scopes_dir: str | os.PathLike[str] | None = None,
    steps: Sequence[Step[Any]] = (),
    gates: Sequence[TeamGate] = (),
    on_outputs: Callable[[StepId, Outputs], object] | None = None,
    on_destroy: Callable[[StepId], object] | None = None,
    before_run: Callable[[str, Sequence[StepId]], object] | None = None,
    on_finish: Callable[[Report], object] | None = None,
    input_resolvers: Mapping[str, Callable[[str], Published]] | None = None,
) -> "Collection":
    """Return the tasks of the estate, of each scope and of each step. Call it last in `tasks.py`.

    Args:
        scopes_dir: The folder of Pulumi projects, from the repository root, where the config names none.
        steps: Steps written in Python.
        gates: The team's own gates, each made with `@gate`.
        on_outputs: Called with a stack's id and its outputs, less any secret, after each apply.
        on_destroy: Called with a stack's id after it is destroyed.
        before_run: Called with the action and the steps' ids before each run. If it raises, nothing runs.
        on_finish: Called with each run's report, however the run ended.
        input_resolvers: By scheme, the function that says what is published at an input's `source`.
    """
    frames = [frame.f_globals for frame, _ in traceback.walk_stack(sys._getframe(1))]
    module = next((each for each in frames if each.get("__name__") == "tasks"), frames[0])
    extensions = Extensions(
        scopes_dir=None if scopes_dir is None else os.fspath(scopes_dir),
        steps=tuple(steps) if isinstance(steps, Iterable) else (steps,),
        gates=tuple(gates) if isinstance(gates, Iterable) else (gates,),
        on_outputs=on_outputs,
        on_destroy=on_destroy,
        before_run=before_run,
        on_finish=on_finish,
        input_resolvers=dict(input_resolvers or {}),
        own_tasks=frozenset(name.replace("_", "-") for name in _own_tasks(module)),
        made_steps=frozenset(each.id for each in module.values() if issubclass(type(each), Step)),
        made_gates=frozenset(each.name for each in module.values() if type(each) is TeamGate),
        has_tasks=True,
    )
    folder = Path(module.get("__file__") or "tasks.py").resolve().parent
    root = find_root(folder) or folder

    def load() -> Pipeline:
        check_config_is_at_root(root, folder)
        return discover(root, None, extensions)

    def build(words: list[str] | None) -> "Collection":
        with caching_bytecode():
            from pulumi_pipeline.commands.invoke.task_tree import TaskTree

            return TaskTree(root, load, extensions, words).estate()

    calls = CALLS.get()
    if calls is None:
        under_invoke = sys.argv[0].endswith(("/inv", "/invoke", "invoke/__main__.py"))
        words = list(takewhile(lambda word: word != "--", sys.argv[1:]))
        if "--complete" in words:  # What follows `--` is then the line to complete, and no command.
            words = sys.argv[1:]
        return build(words if under_invoke or sys.argv[0] in ("inv", "invoke") else None)
    calls.append(extensions)
    return build([]) if "invoke" in sys.modules else _lazy_collection(lambda: build([]))


def _own_tasks(module: Mapping[str, object]) -> Iterator[str]:
    """Yield the names of the tasks, collections and modules of tasks that the file has so far."""
    if "invoke" not in sys.modules:
        return
    from invoke.collection import Collection
    from invoke.tasks import Task

    for each in list(module.values()):
        if isinstance(each, Task):
            yield from (each.name, *each.aliases)
        elif isinstance(each, Collection) and each.name:
            yield each.name
        elif isinstance(each, ModuleType) and any(issubclass(type(v), Task) for v in vars(each).values()):
            yield each.__name__.rpartition(".")[2]


def _lazy_collection(build: Callable[[], "Collection"]) -> "Collection":
    """Return a proxy that builds the collection on first use.

    `pulumi-pipeline` never uses it, and so is spared the 50 ms that Invoke takes to import.
    """
    built = cache(build)

    class Unbuilt:
        def __getattribute__(self, name: str) -> Any:
            return getattr(built(), name)

        def __getitem__(self, name: str) -> Any:
            return built()[name]

    return cast("Collection", Unbuilt())
