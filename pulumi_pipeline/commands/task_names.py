"""The name of each scope's and step's Invoke collection."""

import hashlib
import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable
from typing import Literal, NamedTuple

from pulumi_pipeline.commands.verbs import VERBS
from pulumi_pipeline.model.ids import scope_of, stack_of


class Node(NamedTuple):
    """A step, or a folder: a scope, or one on the way to scopes. `path` is its id."""

    kind: Literal["scope", "stack"]
    path: str


class TaskNames:
    """`taken` holds the names of the user's own tasks. Each folder's names are worked out when asked for."""

    def __init__(self, steps: Iterable[str], taken: Collection[str] = ()) -> None:
        self._taken = taken
        self._inside: dict[str, set[Node]] = defaultdict(set)
        self._named: dict[str, dict[Node, str]] = {}
        self.scopes: set[str] = set()
        for step in steps:
            folder = scope_of(step)
            self._inside[folder].add(Node("stack", step))
            if folder not in self.scopes:
                self.scopes.add(folder)
                while folder:
                    self._inside[scope_of(folder)].add(Node("scope", folder))
                    folder = scope_of(folder)

    def inside(self, folder: str) -> dict[Node, str]:
        """The collections in a folder, each with its name. The estate's own folder is ""."""
        if folder not in self._named:
            verbs = [name for name, verb in VERBS.items() if verb.is_at("scope" if folder else "estate")]
            self._named[folder] = _name_each(self._inside[folder], {*verbs, *(() if folder else self._taken)})
        return self._named[folder]

    def dotted(self, node: Node) -> str:
        folder = scope_of(node.path)
        name = self.inside(folder)[node]
        return f"{self.dotted(Node('scope', folder))}.{name}" if folder else name

    def of_step(self, step: str) -> str:
        return self.dotted(Node("stack", step))


def _name_each(nodes: set[Node], taken: set[str]) -> dict[Node, str]:
    """Of several that want a name, only the one really called so gets it: a guess could run another."""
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
            endings = [node.kind] * (node in exact) + [digest[:4], digest]
            names[node] = next(f"{name}-{ending}" for ending in endings if f"{name}-{ending}" not in used)
            used.add(names[node])
    return names
