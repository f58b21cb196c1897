"""The estate as Invoke collections."""

import atexit
import gc
import sys
from collections.abc import Callable, Iterable
from functools import cached_property
from importlib import import_module
from itertools import pairwise
from pathlib import Path
from types import ModuleType
from typing import Any, NoReturn

from invoke.collection import Collection
from invoke.tasks import Task

from pulumi_pipeline.commands.boundary import guarded
from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.invoke.task_list import allow_long_names
from pulumi_pipeline.commands.invoke.task_names import Node, TaskNames
from pulumi_pipeline.commands.invoke.tasks import VerbTask
from pulumi_pipeline.commands.options import Options
from pulumi_pipeline.commands.registry import OTHER_TOOLS_VERBS, RESERVED_NAMES, VERBS, Level, carry_out
from pulumi_pipeline.extensions.extensions import Extensions
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.redaction import printable, redact
from pulumi_pipeline.model.request import MUTATIONS
from pulumi_pipeline.model.wording import count
from pulumi_pipeline.system.bytecode import caching_bytecode
from pulumi_pipeline.workspace.pipeline import Pipeline

# With more steps than this, a bare `inv --list` sums their tasks up.
_MOST_STEPS_LISTED = 20


class _OverridableCollection(Collection):
    """A collection in which `tasks.py` may replace any verb whose name isn't reserved."""

    def add_collection(self, coll: Collection, name: str | None = None, default: bool | None = None) -> None:
        added = Collection.from_module(coll) if isinstance(coll, ModuleType) else coll
        self._free([name or added.name or ""])
        super().add_collection(added, name, default)

    def add_task(
        self,
        task: Task[Any],
        name: str | None = None,
        aliases: tuple[str, ...] | None = None,
        default: bool | None = None,
    ) -> None:
        self._free([*task.aliases, *(aliases or ())])
        super().add_task(task, name, aliases, default)

    def _free(self, names: Iterable[str]) -> None:
        for name in {*names} - RESERVED_NAMES:
            if isinstance(self.tasks.get(name), VerbTask):
                self.tasks.pop(name)


class TaskTree:
    """Builds the Invoke collections that the command line's `words` name, or all of them for None.

    Each task costs Invoke time on every call.
    """

    def __init__(
        self, root: Path, discover: Callable[[], Pipeline], extensions: Extensions, words: list[str] | None
    ) -> None:
        self._root = root
        self._discover = discover
        self._taken = extensions.own_tasks
        self._has_users_code = extensions.has_code
        # Each starts with a dot, since the user may have put our tasks inside a collection of their own.
        self._words = [f".{word.replace('_', '-')}" for word in words or () if "." in word and word[0] != "-"]
        self._lists = any(word[:2] == "-l" or word.partition("=")[0] == "--list" for word in words or ())
        self._lists_barely = (words or [])[-1:] in (["-l"], ["--list"]) and not any(
            word.startswith(("--list-", "-F", "-D")) for word in words or ()
        )
        # A list or a completion needs every task, but only the flags of those that it names.
        self._makes_all = words is None or self._lists or "--complete" in words
        self._makes_all_flags = words is None
        self._verbs_with_flags = set(VERBS) if self._makes_all else _verbs_typed(words or [])
        self._discovered: Pipeline | None = None
        self._problem = ""

    @cached_property
    def _names(self) -> TaskNames | None:
        """Discover the estate and name its tasks, or return None if it is broken.

        Our tasks then say why, and the user's still work.
        """
        try:
            self._discovered = self._discover()
        except (PipelineError, OSError) as error:
            self._problem = printable(redact(str(error)))
            return None
        index = self._discovered.index
        return TaskNames(index.steps, self._taken, index.scopes_without_steps)

    def estate(self) -> Collection:
        summary = self._summary() if self._lists_barely else ""
        collection = self._folder("", "estate", children=not summary)
        if self._lists:
            allow_long_names(summary)
            if self._problem:
                print(f"warning: the scopes have no tasks. {self._problem}", file=sys.stderr)
            for project in self._discovered.estate.projects.values() if self._discovered else ():
                if project.problem:
                    print(f"warning: {printable(redact(project.problem.message))}", file=sys.stderr)
        if not self._makes_all:
            for word in self._words:
                *folders, typed = word[1:].split(".")
                if all(folders) and (typed in VERBS or typed in OTHER_TOOLS_VERBS):
                    # Any of the first names may be a collection of the user's, which holds ours.
                    for start in range(len(folders)):
                        self._add_refusing_task(collection, folders[start:], typed)
        return collection

    def _summary(self) -> str:
        """Return the sentence that replaces the scopes' tasks in a list, or "" if they are few enough."""
        steps = self._discovered.index.steps if self._names and self._discovered else ()
        if not self._names or len(steps) <= _MOST_STEPS_LISTED:
            return ""
        task = self._names.of_step(min(steps))
        return printable(
            f"Each of {count(len(self._names.scopes), 'scope')} and {count(len(steps), 'step')} has tasks "
            f"too, like {task}.deploy. `inv list` names them, and `inv --list {task.rpartition('.')[0]}` "
            "shows one scope's."
        )

    def _carry_out(self, verb: str, options: Options, scope: str | None) -> int:
        def load() -> Pipeline:
            # An earlier task on the same line may have changed the files, which a mutation must not miss.
            found, self._discovered = self._discovered, None
            # Under --verbose the discovery is repeated too, so that the log shows it.
            return found if found and verb not in MUTATIONS and not options.verbose else self._discover()

        with caching_bytecode():
            import_module(f"pulumi_pipeline.commands.{VERBS[verb].module}")
        if not self._has_users_code:
            # This skips the garbage collection at exit, which takes 40 ms and which nothing of ours needs.
            atexit.register(gc.freeze)
        with caching_bytecode(not self._has_users_code):
            return carry_out(Call(verb, self._root, options, load, scope))

    def _is_named(self, node: Node) -> bool:
        assert self._names is not None
        dotted = f".{self._names.dotted(node)}."
        return any(dotted in word for word in self._words)

    def _with_tasks(self, level: Level | None, path: str, flags: bool) -> Collection:
        collection = _OverridableCollection()
        collection.__doc__ = (
            f"The {level} {path}." if level and path else f"The scopes in {path or 'the estate'}."
        )
        for verb in VERBS.values():
            if (
                level
                and verb.lowest
                and verb.is_at(level)
                and not self._is_overridden(verb.name, path, level)
            ):
                has_flags = flags and verb.name in self._verbs_with_flags
                collection.add_task(VerbTask(verb, level, path, self._carry_out, flags=has_flags), verb.name)
        return collection

    def _is_overridden(self, verb: str, path: str, level: Level) -> bool:
        """Say whether a verb's name is taken at this level, by a scope, a stack or a task of the user's."""
        if verb in RESERVED_NAMES or level == "step":
            return False
        if level == "estate" and verb in self._taken:
            return True
        # Discovery is spared where the command line names nothing but verbs and the user's own tasks.
        names = self._names if self._makes_all or self._words else None
        return names is not None and verb in names.inside(path).values()

    def _folder(
        self, path: str, level: Level | None, flags: bool = True, children: bool = True
    ) -> Collection:
        collection = self._with_tasks(level, path, flags)
        find = self._find

        class OnDemand(type(collection.collections)):  # type: ignore[misc]
            """Builds a collection when `tasks.py` looks up a task that the command line doesn't name."""

            def __missing__(self, name: str) -> Collection:
                self[name] = find(path, name)
                return self[name]  # type: ignore[no-any-return]

        collection.collections = OnDemand()
        if children and (self._makes_all or self._words) and self._names:
            for node, name in self._names.inside(path).items():
                is_named = self._makes_all_flags or self._is_named(node)
                if is_named or self._makes_all:
                    collection.add_collection(self._node(node, is_named), name)
        return collection

    def _find(self, folder: str, name: str) -> Collection:
        # `copy` asks for names like `__deepcopy__`, which must not cost a discovery.
        if name[:1] != "_" and self._names:
            for node, known in self._names.inside(folder).items():
                if known == name:
                    return self._node(node, flags=True)
        raise KeyError(name)

    def _node(self, node: Node, flags: bool) -> Collection:
        assert self._names is not None
        if node.kind == "stack":
            return self._with_tasks("step", node.path, flags)
        return self._folder(node.path, "scope" if node.path in self._names.scopes else None, flags)

    def _add_refusing_task(self, collection: Collection, folders: list[str], typed: str) -> None:
        """Add a task that only explains why a typed name doesn't exist, since Invoke's own error wouldn't."""
        if folders[0] in self._taken:
            return
        for folder in folders:
            if folder in collection.tasks:
                return
            if folder not in collection.collections:
                collection.add_collection(Collection(), folder)
            collection = collection.collections[folder]
        if typed in collection.tasks or typed in collection.collections:
            return

        name = ".".join(folders)
        # With all of the verb's flags, so that Invoke's parser gets as far as the refusal.
        described = VERBS[OTHER_TOOLS_VERBS.get(typed, typed)]._replace(help="Not a task. Run it to see why.")
        task = VerbTask(described, "estate", name, lambda *_: guarded(lambda: self._refuse(name, typed)))
        collection.add_task(task, typed)

    def _refuse(self, name: str, typed: str) -> NoReturn:
        from pulumi_pipeline.commands.typos import no_such_task

        raise no_such_task(name, typed, self._discover().index, self._taken)


def _verbs_typed(words: list[str]) -> set[str]:
    """Return the verbs that this command line may run, since only their tasks need flags.

    A name that we don't know may be any verb, renamed by the user.
    """
    take_values = {each.flag for verb in VERBS.values() for each in verb.options if each.kind != "switch"}
    # `--help=TASK` and `-hTASK` hold a task's name.
    if any(word.startswith(("--help", "-h")) for word in words):
        return set(VERBS)
    typed = {
        word.rpartition(".")[2].replace("_", "-")
        for before, word in pairwise(["", *words])
        if word[:1] != "-" and before not in take_values
    }
    return typed if typed <= VERBS.keys() else set(VERBS)
