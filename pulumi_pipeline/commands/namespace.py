"""`namespace()`: the estate as Invoke collections."""

import os
import sys
import traceback
from collections.abc import Callable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

from invoke.collection import Collection
from invoke.tasks import Task
from invoke.terminals import pty_size

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.options import Options
from pulumi_pipeline.commands.task_names import Node, TaskNames
from pulumi_pipeline.commands.tasks import VerbTask
from pulumi_pipeline.commands.tasks_file import CALLS, discover
from pulumi_pipeline.commands.verbs import VERBS, Level
from pulumi_pipeline.engine.pipeline import Pipeline
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.ids import StepId
from pulumi_pipeline.model.request import MUTATIONS
from pulumi_pipeline.repository.git import find_root
from pulumi_pipeline.steps.extensions import Extensions
from pulumi_pipeline.steps.inputs import Published
from pulumi_pipeline.steps.python_step import Outputs, Step

# What `inv --list` needs beside a collection's name: margins, the longest verb, and some room for help.
_LIST_MARGIN = 6 + len(".refresh") + 8


def namespace(
    *,
    scopes_dir: str | os.PathLike[str] | None = None,
    steps: Sequence[Step[Any]] = (),
    on_outputs: Callable[[StepId, Outputs], object] | None = None,
    on_destroy: Callable[[StepId], object] | None = None,
    before_run: Callable[[str, Sequence[StepId]], object] | None = None,
    input_resolvers: Mapping[str, Callable[[str], Published]] | None = None,
) -> Collection:
    """The tasks of the estate, of each scope and of each step. Call it last in `tasks.py`.

    Args:
        scopes_dir: The folder of Pulumi projects, from the repository root, where the config names none.
        steps: Steps written in Python.
        on_outputs: Called with a stack's id and its outputs, less any secret, after each apply.
        on_destroy: Called with a stack's id after it is destroyed.
        before_run: Called with the action and the steps' ids before each run. If it raises, nothing runs.
        input_resolvers: By scheme, the function that says what is published at an input's `source`.
    """
    frames = [frame.f_globals for frame, _ in traceback.walk_stack(sys._getframe(1))]
    module = next((each for each in frames if each.get("__name__") == "tasks"), frames[0])
    own = [each for each in module.values() if isinstance(each, Task | Collection)]
    extensions = Extensions(
        scopes_dir=None if scopes_dir is None else os.fspath(scopes_dir),
        steps=tuple(steps),
        on_outputs=on_outputs,
        on_destroy=on_destroy,
        before_run=before_run,
        input_resolvers=dict(input_resolvers or {}),
        own_tasks=frozenset(each.name.replace("_", "-") for each in own if each.name),
    )
    folder = Path(module.get("__file__") or "tasks.py").resolve().parent
    calls = CALLS.get()
    if calls is not None:
        calls.append(extensions)
    under_invoke = Path(sys.argv[0]).name in ("inv", "invoke") or sys.argv[0].endswith("invoke/__main__.py")
    words = [] if calls is not None else sys.argv[1:] if under_invoke else None
    return _Builder(find_root(folder) or folder, extensions, words).estate()


class _Builder:
    """Each task costs Invoke time on every call, so only those that `words` name are made; all, for None."""

    def __init__(self, root: Path, extensions: Extensions, words: list[str] | None) -> None:
        self._root = root
        self._extensions = extensions
        self._words = [word for word in words or () if "." in word and word[0] != "-"]
        lists = any(word[:2] == "-l" or word.partition("=")[0] == "--list" for word in words or ())
        self._makes_all = words is None or lists or "--complete" in words
        # Invoke's list crashes on a name as wide as the terminal.
        is_text = lists and not any("json" in word for word in words or ())
        self._widest = pty_size()[0] - _LIST_MARGIN if is_text else sys.maxsize
        self._too_wide = 0
        self._discovered: Pipeline | None = None

    @cached_property
    def _names(self) -> TaskNames | None:
        """None when the estate is broken. Our tasks then say why, and the user's still work."""
        try:
            self._discovered = discover(self._root, None, self._extensions)
        except (PipelineError, OSError):
            return None
        return TaskNames(self._discovered.index.steps, self._extensions.own_tasks)

    def _call(self, verb: str) -> Call:
        def load() -> Pipeline:
            # An earlier task on the same line may have changed the files, which a mutation must not miss.
            found, self._discovered = self._discovered, None
            return found if found and verb not in MUTATIONS else discover(self._root, None, self._extensions)

        return Call(verb, self._root, Options(), load, program="inv")

    def estate(self) -> Collection:
        collection = self._folder("", "estate")
        if self._words and self._names is None:
            for word in self._words:
                self._add_stand_in(collection, word)
        if self._too_wide:
            print(
                f"{self._too_wide} collections are too wide to list here. `inv list` names all.",
                file=sys.stderr,
            )
        return collection

    def _with_tasks(self, level: Level | None, path: str) -> Collection:
        collection = Collection()
        collection.__doc__ = (
            f"The {level} {path}." if level and path else f"The scopes in {path or 'the estate'}."
        )
        for verb in VERBS.values():
            if level and verb.lowest and verb.is_at(level):
                collection.add_task(VerbTask(verb, level, path, self._call), verb.name)
        return collection

    def _folder(self, path: str, level: Level | None) -> Collection:
        collection = self._with_tasks(level, path)
        find = self._find

        class OnDemand(type(collection.collections)):  # type: ignore[misc]
            """For a `tasks.py` that looks up a task which the command line doesn't name."""

            def __missing__(self, name: str) -> Collection:
                self[name] = find(path, name)
                return self[name]  # type: ignore[no-any-return]

        collection.collections = OnDemand()
        if (self._makes_all or self._words) and self._names:
            for node, name in sorted(self._names.inside(path).items()):
                dotted = self._names.dotted(node)
                if len(dotted) > self._widest:
                    self._too_wide += 1
                elif self._makes_all or any(word.startswith(f"{dotted}.") for word in self._words):
                    collection.add_collection(self._node(node), name)
        return collection

    def _find(self, folder: str, name: str) -> Collection:
        for node, known in self._names.inside(folder).items() if self._names else ():
            if known == name:
                return self._node(node)
        raise KeyError(name)

    def _node(self, node: Node) -> Collection:
        assert self._names is not None
        if node.kind == "stack":
            return self._with_tasks("step", node.path)
        return self._folder(node.path, "scope" if node.path in self._names.scopes else None)

    def _add_stand_in(self, collection: Collection, word: str) -> None:
        """With a broken estate, `inv network.deploy` must give the cause, not "No idea what that is"."""
        *folders, verb = word.split(".")
        if verb not in VERBS or not all(folders) or folders[0] in {*VERBS, *self._extensions.own_tasks}:
            return
        for folder in folders:
            if folder in collection.tasks:
                return
            if folder not in collection.collections:
                collection.add_collection(Collection(), folder)
            collection = collection.collections[folder]
        collection.add_task(VerbTask(VERBS[verb], "scope", "/".join(folders), self._call), verb)
