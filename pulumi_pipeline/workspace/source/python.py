"""References in a Python file."""

import ast
import re
import warnings
from collections.abc import Iterator
from itertools import count

from pulumi_pipeline.workspace.source.imports import PYTHON_TEXT
from pulumi_pipeline.workspace.source.names import (
    Effort,
    Fact,
    Name,
    Place,
    Unknown,
    config_value,
    filled,
    joined,
    place,
    with_default,
)
from pulumi_pipeline.workspace.source.python_module import Module

_HELPER = re.compile(rf"{PYTHON_TEXT}|def\ \w+|(stack_ref(?:erence)?s?\()", re.DOTALL)
# Called, renamed or passed on. A file that only has it in annotations isn't worth a parse.
_USED = re.compile(r"StackReference(?:\s*\(| as )|[=(] ?(?:\w+\.)?StackReference\b")
_FACTS = {f"pulumi.get_{fact.value}": fact for fact in Fact}


def python_places(text: str) -> list[Place]:
    places = list(_helper_calls(text)) if "stack_ref" in text else []
    if "StackReference" not in text or not _USED.search(text):
        return places
    try:
        with warnings.catch_warnings(action="ignore"):
            module = Module(ast.parse(text))
    except (SyntaxError, ValueError, MemoryError):
        raise Unknown from None
    places += [
        place(call.lineno, _Reference(module, call).name)
        for call in module.nodes
        if isinstance(call, ast.Call) and module.last_name(call.func) == "StackReference"
    ]
    return places + list(_passed_on(module))


def _helper_calls(text: str) -> Iterator[Place]:
    """Yield an unresolved place for each call of a helper with a name like `get_stack_reference`."""
    line, position = 1, 0
    for found in _HELPER.finditer(text):
        if found[1]:
            line, position = line + text.count("\n", position, found.start()), found.start()
            yield Place(line)


def _passed_on(module: Module) -> Iterator[Place]:
    """Yield an unresolved place wherever `StackReference` is subclassed, renamed or passed to a function."""
    for node in module.nodes:
        if isinstance(node, ast.Call):
            given = [] if module.dotted(node.func).endswith(("isinstance", "cast")) else node.args
        elif isinstance(node, ast.Assign):
            given = [node.value]
        elif isinstance(node, ast.ClassDef):
            given = node.bases
        else:
            continue
        if "pulumi.StackReference" in map(module.dotted, given):
            yield Place(node.lineno)


class _Reference:
    def __init__(self, module: Module, call: ast.Call) -> None:
        self._module = module
        self._call = call
        self._effort = Effort()

    def name(self) -> Name:
        module, call = self._module, self._call
        if not module.dotted(call.func).startswith("pulumi.") or not module.always_runs(call):
            raise Unknown
        arguments = _arguments(call, "name", "stack_name")
        given = arguments.get("stack_name")
        if given is None or (isinstance(given, ast.Constant) and given.value is None):
            given = arguments.get("name")
        return self._name(given)

    def _value(self, node: ast.expr | None) -> ast.expr | None:
        """Look through a variable that is bound only once."""
        self._effort.spend()
        if not isinstance(node, ast.Name):
            return node
        if (value := self._module.value_of(node.id)) is None:
            raise Unknown
        return self._value(value)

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
            case ast.Call() as call if self._module.dotted(call.func) in _FACTS:
                return (_FACTS[self._module.dotted(call.func)],)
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
            case ast.Call() as config, "get" | "require", _ if (
                self._module.dotted(config.func) == "pulumi.Config"
            ):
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
