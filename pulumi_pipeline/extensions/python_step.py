"""Steps written in Python, and the typed values that pass between steps."""

import sys
import traceback
from collections.abc import Callable, Iterable, Sequence
from typing import Any, Generic, Literal, TypeVar, TypeVarTuple, overload

from msgspec import Struct

from pulumi_pipeline.extensions.context import StepContext

A = TypeVar("A")
B = TypeVar("B")
C = TypeVar("C")
D = TypeVar("D")
T = TypeVar("T")
Taken = TypeVarTuple("Taken")
T_co = TypeVar("T_co", covariant=True)

StepAction = Literal["diff", "deploy", "refresh", "destroy"]
Outputs = dict[str, Any]


class Value(Generic[T_co]):
    """What a step gives to the steps that take it as an argument."""

    def __init__(self, step: str) -> None:
        self.id = str(step)


Others = str | Value[object] | Sequence[str | Value[object]]
Actions = StepAction | Sequence[StepAction]


class Definition(Struct):
    """A Python step as the engine sees it. It is not public, so it can change."""

    id: str
    function: Callable[..., Any]
    takes: tuple[Value[object], ...]
    actions: frozenset[str]
    needs: tuple[str, ...]
    before: tuple[str, ...]
    defined_in: str
    fallback: Callable[[], Any] | None = None
    # The file that it generates, from the repository root.
    writes: str | None = None


class Step(Value[T]):
    """A step written in Python. Make one with `step`, or with a ready-made kind."""

    def __init__(
        self,
        step: str,
        function: Callable[..., T],
        takes: Sequence[Value[object]],
        actions: Actions,
        needs: Others,
        before: Others,
    ) -> None:
        super().__init__(step)
        supported = frozenset([actions] if isinstance(actions, str) else actions)
        self._definition = Definition(
            step, function, tuple(takes), supported, _patterns(needs), _patterns(before), _callers_file()
        )

    def fallback(self, function: Callable[[], T]) -> Callable[[], T]:
        """Decorate the function that gives this step's value when the step isn't in the run."""
        self._definition.fallback = function
        return function


def definition_of(step: Step[Any]) -> Definition:
    return step._definition


def _callers_file() -> str:
    """Return the file that is making a step: the nearest caller outside this package."""
    frames = (frame for frame, _ in traceback.walk_stack(sys._getframe()))
    return next(
        frame for frame in frames if frame.f_globals.get("__package__") != __package__
    ).f_code.co_filename


def _patterns(others: Others) -> tuple[str, ...]:
    listed = others if isinstance(others, Iterable) and not isinstance(others, str) else [others]
    return tuple(str(other.id if isinstance(other, Value) else other) for other in listed)


def stack_outputs(step: str) -> Value[Outputs]:
    """Stand for a stack's outputs, without their secrets, as a step's argument.

    They are the planned ones in a diff, the new ones after its apply, and otherwise the deployed ones.
    """
    return Value(step)


class _Decorator(Generic[*Taken]):
    def __init__(self, make: Callable[[Any], Step[Any]]) -> None:
        self._make = make

    def __call__(self, function: Callable[[StepContext, *Taken], T]) -> Step[T]:
        return self._make(function)


# fmt: off
@overload
def step(scope: str, name: str, /, *,
         actions: Actions = ..., needs: Others = ..., before: Others = ...) -> _Decorator[()]: ...
@overload
def step(scope: str, name: str, a: Value[A], /, *,
         actions: Actions = ..., needs: Others = ..., before: Others = ...) -> _Decorator[A]: ...
@overload
def step(scope: str, name: str, a: Value[A], b: Value[B], /, *,
         actions: Actions = ..., needs: Others = ..., before: Others = ...) -> _Decorator[A, B]: ...
@overload
def step(scope: str, name: str, a: Value[A], b: Value[B], c: Value[C], /, *,
         actions: Actions = ..., needs: Others = ..., before: Others = ...) -> _Decorator[A, B, C]: ...
@overload
def step(scope: str, name: str, a: Value[A], b: Value[B], c: Value[C], d: Value[D], /, *,
         actions: Actions = ..., needs: Others = ..., before: Others = ...) -> _Decorator[A, B, C, D]: ...
# fmt: on
def step(
    scope: str,
    name: str,
    /,
    *takes: Value[Any],
    actions: Actions = "deploy",
    needs: Others = (),
    before: Others = (),
) -> Any:
    """Make a function the step `<scope>/<name>`.

    It is called with a `StepContext`, then the value of each of `takes`. It runs after those and
    `needs`, and ahead of `before`; both take steps and step patterns. Give it the `diff` action only
    if it then changes nothing.
    """
    return _Decorator(lambda function: Step(f"{scope}/{name}", function, takes, actions, needs, before))
