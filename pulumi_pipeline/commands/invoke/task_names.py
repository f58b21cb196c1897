"""The name of each scope's and step's Invoke collection."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from pulumi_pipeline.commands.registry import RESERVED_NAMES, VERBS, Level
from pulumi_pipeline.model.ids import scope_of, stack_of
from pulumi_pipeline.workspace.changes.links import path_and_folders


class Node(NamedTuple):
    """A step, or a folder: a scope, or one on the way to scopes. `path` is its id."""

    kind: Literal["scope", "stack"]
    path: str


class TaskNames:
    """Names the collections of scopes and steps, avoiding the user's own task names in `taken`."""

    def __init__(
        self, steps: Iterable[str], taken: Collection[str] = (), scopes_without_steps: Collection[str] = ()
    ) -> None:
        self._taken = taken
        self._inside: dict[str, set[Node]] = defaultdict(set)
        self._named: dict[str, dict[Node, str]] = {}
        for step in steps:
            self._inside[scope_of(step)].add(Node("stack", step))
        self.scopes = {*self._inside, *scopes_without_steps}
        for scope in list(self._inside):
            for folder in path_and_folders(scope):
                self._inside[scope_of(folder)].add(Node("scope", folder))
        self._without_steps: dict[str, set[Node]] = defaultdict(set)
        for scope in scopes_without_steps:
            for folder in path_and_folders(scope):
                self._without_steps[scope_of(folder)].add(Node("scope", folder))

    def inside(self, folder: str) -> dict[Node, str]:
        """Return the collections in a folder, each with its name. The estate's own folder is ""."""
        if folder not in self._named:
            level: Level = "scope" if folder else "estate"
            verbs = [name for name, verb in VERBS.items() if verb.is_at(level) and name in RESERVED_NAMES]
            taken = {*verbs, *(() if folder else self._taken)}
            names = _name_each(self._inside[folder], taken)
            # A project that has no step takes no name from one that has.
            others = self._without_steps[folder] - names.keys()
            self._named[folder] = names | _name_each(others, taken | set(names.values()))
        return self._named[folder]

    def dotted(self, node: Node) -> str:
        folder = scope_of(node.path)
        name = self.inside(folder)[node]
        return f"{self.dotted(Node('scope', folder))}.{name}" if folder else name

    def of_step(self, step: str) -> str:
        return self.dotted(Node("stack", step))


def _name_each(nodes: set[Node], taken: set[str]) -> dict[Node, str]:
    """Give each node a name that Invoke accepts.

    If several want one name, only the node really called that gets it, so that no task runs the wrong stack.
    """
    wanting = defaultdict(list)
    for node in sorted(nodes, reverse=True):
        wanting[re.sub(r"[._\s]", "-", stack_of(node.path)).lstrip("-") or node.kind].append(node)
    names = {}
    used = taken | wanting.keys()
    for name, rivals in sorted(wanting.items()):
        exact = [node for node in rivals if stack_of(node.path) == name or len(rivals) == 1]
        for node in rivals:
            if exact[:1] == [node] and name not in taken:
                names[node] = name
                continue
            digest = hashlib.sha256(os.fsencode(f"{node.kind} {node.path}")).hexdigest()
            endings = [node.kind, digest[:4], digest] if node in exact else [digest[:4], digest]
            names[node] = next(f"{name}-{ending}" for ending in endings if f"{name}-{ending}" not in used)
            used.add(names[node])
    return names
