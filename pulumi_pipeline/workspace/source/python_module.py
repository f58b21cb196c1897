"""What the top level of a Python file binds and runs. Code in a function or class is never followed."""

import ast
from collections import Counter
from collections.abc import Iterator

_SCOPES = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
# What these nodes hold runs whenever they do.
_UNCONDITIONAL = (
    *(ast.Module, ast.Assign, ast.AnnAssign, ast.Expr, ast.With, ast.Call, ast.keyword),
    *(ast.Attribute, ast.Subscript, ast.Dict, ast.List, ast.Tuple, ast.JoinedStr, ast.FormattedValue),
)


class Module:
    def __init__(self, tree: ast.Module) -> None:
        self.nodes = list(ast.walk(tree))
        self._imports = {
            alias.asname or alias.name: _package_of(node) + alias.name
            for node in self.nodes
            if isinstance(node, ast.Import | ast.ImportFrom)
            for alias in node.names
        }
        self._unconditional = set(_unconditional_nodes(tree))
        top_level = list(_outside_scopes(tree))
        self._times_bound = Counter(filter(None, map(_name_bound_by, top_level)))
        self._times_bound.update(
            name for node in self.nodes if isinstance(node, ast.Global) for name in node.names
        )
        self._values = {
            target.id: node.value
            for node in tree.body
            if isinstance(node, ast.Assign | ast.AnnAssign)
            for target in (node.targets if isinstance(node, ast.Assign) else [node.target])
            if isinstance(target, ast.Name)
        }
        self._exit_lines = [
            node.lineno
            for node in top_level
            if isinstance(node, ast.Call) and self.last_name(node.func) in ("exit", "SystemExit")
        ]

    def dotted(self, node: ast.AST) -> str:
        """Return the full name that an expression stands for, such as `pulumi.Config`, through imports."""
        if isinstance(node, ast.Attribute):
            return f"{self.dotted(node.value)}.{node.attr}"
        return self._imports.get(node.id, node.id) if isinstance(node, ast.Name) else "?"

    def last_name(self, node: ast.AST) -> str:
        return self.dotted(node).rpartition(".")[2]

    def value_of(self, name: str) -> ast.expr | None:
        """Return what a variable is given, if the top level binds it once and under no condition."""
        return self._values.get(name) if self._times_bound[name] == 1 else None

    def always_runs(self, call: ast.Call) -> bool:
        """Say whether every stack makes this call: it is at the top level, and no condition can skip it."""
        return call in self._unconditional and all(line > call.lineno for line in self._exit_lines)


def _package_of(node: ast.Import | ast.ImportFrom) -> str:
    return f"{'.' * node.level}{node.module}." if isinstance(node, ast.ImportFrom) else ""


def _name_bound_by(node: ast.AST) -> str | None:
    if isinstance(node, ast.Name):
        return None if isinstance(node.ctx, ast.Load) else node.id
    if isinstance(node, ast.alias):
        return node.asname or node.name
    return node.name if isinstance(node, (*_SCOPES, ast.MatchAs)) else None


def _outside_scopes(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in () if isinstance(node, _SCOPES) else ast.iter_child_nodes(node):
        yield from _outside_scopes(child)


def _unconditional_nodes(node: ast.AST) -> Iterator[ast.AST]:
    yield node
    for child in ast.iter_child_nodes(node) if isinstance(node, _UNCONDITIONAL) else ():
        yield from _unconditional_nodes(child)
