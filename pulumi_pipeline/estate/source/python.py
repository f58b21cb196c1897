"""References in a Python file."""

import ast
import re
import warnings
from collections import defaultdict
from collections.abc import Iterator
from functools import partial
from itertools import count

from pulumi_pipeline.estate.source.names import (
    Fact,
    Name,
    Place,
    Unknown,
    config_value,
    filled,
    joined,
    only,
    place,
    with_default,
)

_MENTION = re.compile(
    r"""\#[^\n]*|"{3}(?:[^"\\]++|\\.|"(?!""))*+"{3}|'{3}(?:[^'\\]++|\\.|'(?!''))*+'{3}"""
    r"""|"(?:[^"\\\n]++|\\.)*+"?|'(?:[^'\\\n]++|\\.)*+'?|def\ \w+"""
    r"""|StackReference(?P<own>\s*\(|\ as\ |\):)|stack_reference(?P<helper>\()""",
    re.DOTALL,
)
_FACTS = {f"pulumi.get_{fact.value}": fact for fact in Fact}
_FUNCTIONS = (ast.FunctionDef, ast.AsyncFunctionDef)
# What these hold runs whenever they do.
_PLAIN = (ast.Assign, ast.AnnAssign, ast.Expr, ast.Return, ast.With, ast.Await, ast.Call, ast.keyword)
_VALUES = (ast.Attribute, ast.Subscript, ast.Dict, ast.List, ast.Tuple, ast.JoinedStr, ast.FormattedValue)


def python_places(text: str) -> list[Place]:
    mentions = [found for found in _MENTION.finditer(text) if found.lastgroup]
    # A helper's name gives no edge, but does show that something is missing here.
    places = [Place(text.count("\n", 0, found.start()) + 1) for found in mentions if found["helper"]]
    if len(places) == len(mentions):
        return places
    try:
        with warnings.catch_warnings(action="ignore"):
            module = _Module(ast.parse(text))
    except (SyntaxError, ValueError, MemoryError):
        raise Unknown from None
    for call in module.calls["StackReference"]:
        places.append(place(call.lineno, partial(module.reference_name, call)))
    return places + [Place(line) for line in module.subclass_lines]


class _Module:
    def __init__(self, tree: ast.Module) -> None:
        self.parents: dict[ast.AST, ast.AST] = {}
        self.bindings: dict[str, list[ast.AST]] = defaultdict(list)
        self.imports: dict[str, str] = {}
        self.exits: list[ast.Return | ast.Call] = []
        nodes: list[ast.AST] = [tree]
        for node in nodes:
            for child in ast.iter_child_nodes(node):
                self.parents[child] = node
                nodes.append(child)
            self._note(node)
        self.calls: dict[str, list[ast.Call]] = defaultdict(list)
        self.subclass_lines: list[int] = []
        for node in nodes:
            if isinstance(node, ast.Call):
                self.calls[self._dotted(node.func).rpartition(".")[2]].append(node)
            elif isinstance(node, ast.ClassDef) and "pulumi.StackReference" in map(self._dotted, node.bases):
                self.subclass_lines.append(node.lineno)
        self.exits += self.calls["exit"] + self.calls["SystemExit"]

    def _note(self, node: ast.AST) -> None:
        if isinstance(node, ast.Name):
            if not isinstance(node.ctx, ast.Load):
                self.bindings[node.id].append(node)
        elif isinstance(node, ast.arg):
            self.bindings[node.arg].append(node)
        elif isinstance(node, ast.Return):
            self.exits.append(node)
        elif isinstance(node, ast.Import | ast.ImportFrom):
            prefix = f"{node.module}." if isinstance(node, ast.ImportFrom) else ""
            for alias in node.names:
                self.imports[alias.asname or alias.name] = prefix + alias.name
                self.bindings[alias.asname or alias.name].append(alias)
        elif isinstance(node, (*_FUNCTIONS, ast.ClassDef, ast.MatchAs)) and node.name:
            self.bindings[node.name].append(node)

    def _dotted(self, node: ast.expr) -> str:
        if isinstance(node, ast.Attribute):
            return f"{self._dotted(node.value)}.{node.attr}"
        return self.imports.get(node.id, node.id) if isinstance(node, ast.Name) else "?"

    def _ancestors(self, node: ast.AST) -> Iterator[ast.AST]:
        while node in self.parents:
            node = self.parents[node]
            yield node

    def _scope(self, node: ast.AST) -> ast.AST:
        scopes = (*_FUNCTIONS, ast.ClassDef, ast.Module)
        return next(ancestor for ancestor in self._ancestors(node) if isinstance(ancestor, scopes))

    def reference_name(self, call: ast.Call) -> Name:
        if not self._dotted(call.func).startswith("pulumi.") or not self._always_runs(call, set()):
            raise Unknown
        arguments = _arguments(call, "name", "stack_name")
        given = arguments.get("stack_name")
        if given is None or (isinstance(given, ast.Constant) and given.value is None):
            given = arguments.get("name")
        return self._name(given)

    def _always_runs(self, call: ast.Call, tried: set[str]) -> bool:
        """Any condition may differ by stack, so none may stand between the module's start and the call."""
        scope = self._scope(call)
        if any(
            way_out.lineno < call.lineno
            and self._scope(way_out) is scope
            and way_out not in self._ancestors(call)
            for way_out in self.exits
        ):
            return False
        node: ast.AST = call
        while (parent := self.parents[node]) is not scope:
            if isinstance(parent, ast.If | ast.Try):
                guard = ast.unparse(parent.test) if isinstance(parent, ast.If) else None
                if node not in parent.body or guard not in (None, "__name__ == '__main__'"):
                    return False
            elif not isinstance(parent, _PLAIN + _VALUES):
                return False
            node = parent
        if not isinstance(scope, _FUNCTIONS):
            return isinstance(scope, ast.Module)
        owner = self.parents[scope]
        if isinstance(owner, ast.ClassDef):
            return scope.name == "__init__" and self._is_called(owner.name, tried)
        return self._is_called(scope.name, tried)

    def _is_called(self, name: str, tried: set[str]) -> bool:
        if name in tried or len(self.bindings[name]) != 1:
            return False
        tried.add(name)
        return any(
            self._always_runs(call, tried) for call in self.calls[name] if isinstance(call.func, ast.Name)
        )

    def _value(self, node: ast.expr | None) -> ast.expr | None:
        """Look through a variable that the file binds only once."""
        if not isinstance(node, ast.Name):
            return node
        target = only(self.bindings[node.id])
        assignment = self.parents[target]
        # Under a condition it would have no value, or one from a star import.
        in_view = self.parents.get(assignment) in set(self._ancestors(node))
        if not isinstance(assignment, ast.Assign | ast.AnnAssign) or not in_view:
            raise Unknown
        return self._value(assignment.value)

    def _name(self, node: ast.expr | None) -> Name:
        match self._value(node):
            case ast.Constant(value=str(text)):
                return (text,)
            case ast.JoinedStr(values=values):
                return joined(map(self._name, values)) or ("",)
            case ast.FormattedValue(value=value, conversion=-1, format_spec=None):
                return self._name(value)
            case ast.BinOp(left=left, op=ast.Add(), right=right):
                return joined(map(self._name, (left, right)))
            case ast.BinOp(left=ast.Constant(value=str(text)), op=ast.Mod(), right=right):
                values = right.elts if isinstance(right, ast.Tuple) else [right]
                names = map(self._name, values)
                return filled(re.split("(%s)", text), lambda _: next(names, ("%",)), "%")
            case ast.BoolOp(op=ast.Or(), values=[value, default]):
                return with_default(self._name(value), self._name(default))
            case ast.Call() as call if self._dotted(call.func) in _FACTS:
                return (_FACTS[self._dotted(call.func)],)
            case ast.Call(func=ast.Attribute(value=receiver, attr=method)) as call:
                return self._method(self._value(receiver), method, call)
        raise Unknown

    def _method(self, receiver: ast.expr | None, method: str, call: ast.Call) -> Name:
        match receiver, method, call.args:
            case ast.Constant(value=str(text)), "format", _:
                arguments, positions = _arguments(call, *map(str, range(len(call.args)))), count()
                pieces = re.split(r"\{(\w*)\}", text)
                return filled(
                    pieces, lambda key: self._name(arguments.get(key or str(next(positions)))), "{}"
                )
            case ast.Constant(value=str(text)), "join", [ast.List(elts=items) | ast.Tuple(elts=items)]:
                return joined((text, *self._name(item)) for item in items)[1:]
            case ast.Call() as config, "get" | "require", _ if self._dotted(config.func) == "pulumi.Config":
                namespace = _arguments(config, "name").get("name")
                arguments = _arguments(call, "key", "default")
                name = config_value(
                    self._name(namespace) if namespace else (), self._name(arguments.get("key"))
                )
                return (
                    with_default(name, self._name(arguments["default"])) if "default" in arguments else name
                )
        raise Unknown


def _arguments(call: ast.Call, *positional: str) -> dict[str, ast.expr]:
    named = {keyword.arg: keyword.value for keyword in call.keywords if keyword.arg}
    if len(named) < len(call.keywords) or any(isinstance(value, ast.Starred) for value in call.args):
        raise Unknown
    return dict(zip(positional, call.args, strict=False)) | named
