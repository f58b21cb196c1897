"""A Python file's scopes and calls, and whether a place runs for every stack. When in doubt, it doesn't."""

import ast
from collections import defaultdict
from collections.abc import Iterator

_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
_SCOPES = (*_FUNCTIONS, ast.ClassDef, ast.Module)
# What these hold runs whenever they do.
_PLAIN = (
    *(ast.Assign, ast.AnnAssign, ast.Expr, ast.Return, ast.With, ast.Await, ast.Call, ast.keyword),
    *(ast.Attribute, ast.Subscript, ast.Dict, ast.List, ast.Tuple, ast.JoinedStr, ast.FormattedValue),
)


class Module:
    def __init__(self, tree: ast.Module) -> None:
        self.parents: dict[ast.AST, ast.AST] = {}
        self.nodes: list[ast.AST] = [tree]
        self.calls: dict[str, list[ast.Call]] = defaultdict(list)
        self._scopes: dict[ast.AST, ast.AST] = {}
        self._bindings: dict[str, dict[ast.AST, list[ast.AST]]] = defaultdict(lambda: defaultdict(list))
        self._imports: dict[str, str] = {}
        self._shared: set[str] = set()
        self._generators: set[ast.AST] = set()
        # For each scope, where the first statement that may leave it early ends.
        self._first_exit: dict[ast.AST, tuple[int, int]] = {}
        self._called: dict[str, bool] = {}
        for node in self.nodes:
            scope = node if isinstance(node, _SCOPES) else self._scopes[node]
            for child in ast.iter_child_nodes(node):
                if not isinstance(
                    child, (ast.Constant, ast.expr_context)
                ):  # Half of all, and they bind nothing.
                    self.parents[child], self._scopes[child] = node, scope
                    self.nodes.append(child)
            self._note(node)
        for node in self.nodes:
            if isinstance(node, ast.Call):
                self.calls[self.dotted(node.func).rpartition(".")[2]].append(node)
        for call in self.calls["exit"] + self.calls["SystemExit"]:
            self._note_exit(call)

    def _note(self, node: ast.AST) -> None:
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                self._bind(node.id, node)
        elif isinstance(node, ast.arg):
            self._bind(node.arg, node)
        elif isinstance(node, ast.Return):
            self._note_exit(node)
        elif isinstance(node, (ast.Import, ast.ImportFrom)):
            prefix = f"{'.' * node.level}{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                self._imports[alias.asname or alias.name] = prefix + alias.name
                self._bind(alias.asname or alias.name, alias)
        elif isinstance(node, (*_FUNCTIONS, ast.ClassDef, ast.MatchAs)) and node.name:
            self._bind(node.name, node)
        elif isinstance(node, (ast.Global, ast.Nonlocal)):
            self._shared.update(node.names)
        elif isinstance(node, (ast.Yield, ast.YieldFrom)):
            self._generators.add(self._scopes[node])

    def _bind(self, name: str, node: ast.AST) -> None:
        self._bindings[name][self._scopes[node]].append(node)

    def _note_exit(self, node: ast.Return | ast.Call) -> None:
        scope, end = self._scopes[node], (node.end_lineno or 0, node.end_col_offset or 0)
        self._first_exit[scope] = min(end, self._first_exit.get(scope, end))

    def dotted(self, node: ast.AST) -> str:
        if isinstance(node, ast.Attribute):
            return f"{self.dotted(node.value)}.{node.attr}"
        return self._imports.get(node.id, node.id) if isinstance(node, ast.Name) else "?"

    def ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def binding(self, use: ast.Name) -> ast.AST | None:
        """The place that binds this variable, if the scopes around it have just one."""
        by_scope = self._bindings[use.id]
        found = [node for scope in self.ancestors(use) for node in by_scope.get(scope, [])[:2]]
        return found[0] if len(found) == 1 and use.id not in self._shared else None

    def always_runs(self, call: ast.Call) -> bool:
        """Any condition may differ by stack, so none may stand between the module's start and the call."""
        scope, start = self._scopes[call], (call.lineno, call.col_offset)
        if self._first_exit.get(scope, start) < start:
            return False
        node: ast.AST = call
        while (parent := self.parents[node]) is not scope:
            if isinstance(parent, ast.If | ast.Try):
                if not _is_unconditional(parent) or node not in parent.body:
                    return False
            elif not isinstance(parent, _PLAIN):
                return False
            node = parent
        if not isinstance(scope, _FUNCTIONS):
            return isinstance(scope, ast.Module)
        if scope.decorator_list or scope in self._generators:
            return False
        owner = self.parents[scope]
        if isinstance(owner, ast.ClassDef):
            return scope.name == "__init__" and self._is_called(owner.name)
        return self._is_called(scope.name)

    def _is_called(self, name: str) -> bool:
        if name not in self._called:
            self._called[name] = False  # While looking: a function that calls itself proves nothing.
            self._called[name] = sum(map(len, self._bindings[name].values())) == 1 and any(
                self.always_runs(call) for call in self.calls[name] if isinstance(call.func, ast.Name)
            )
        return self._called[name]


def _is_unconditional(block: ast.If | ast.Try) -> bool:
    return isinstance(block, ast.Try) or ast.unparse(block.test) == "__name__ == '__main__'"
