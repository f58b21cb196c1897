"""A team's own gates: what `@gate` makes, and the plan that one is shown."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, Literal

from msgspec import Struct

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.ids import StepId
from pulumi_pipeline.model.report import Operation

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9_.-]*")

PlanAction = Literal["deploy", "destroy", "revert"]


class Resource(Struct, frozen=True):
    """One resource of a plan. A secret value reads "[secret]", and one that isn't known yet "[unknown]"."""

    op: Operation | Literal["same"]
    type: str
    name: str
    # As the program gives them, so empty for a resource that leaves the stack.
    inputs: Mapping[str, Any] = {}
    urn: str = ""
    # The deployed values of the inputs that change or go.
    before: Mapping[str, Any] = {}


class Plan(Struct, frozen=True):
    """One step's resources, those that don't change included."""

    id: StepId
    resources: Sequence[Resource] = ()
    # A diff shows the plan of a deploy, so it has that action.
    action: PlanAction = "deploy"


Check = Callable[[Plan], Iterable[str] | None]


class TeamGate(Struct, frozen=True):
    """A gate made with `@gate`. A test can call it with a `Plan` to get its reasons."""

    name: str
    function: Check

    def __call__(self, plan: Plan) -> list[str]:
        return list(reasons_of(self, plan))


def reasons_of(defined: TeamGate, plan: Plan) -> Iterator[str]:
    found: object = defined.function(plan)
    # A function that answers True or False would otherwise pass every plan.
    if not isinstance(found, Iterable | None):
        raise TypeError(f"it returned {type(found).__name__}, and must yield each reason to refuse")
    return map(str, [found] if isinstance(found, str) else found or ())


def gate(name: str) -> Callable[[Check], TeamGate]:
    """Make a gate of a function that takes a `Plan`, and yields each reason to refuse it."""
    if not (isinstance(name, str) and _NAME.fullmatch(name)):
        raise PipelineError(
            f"{getattr(name, '__name__', name)!r} can't be a gate's name.",
            'Give it one word for --allow, as in @gate("required-tags").',
        )
    return lambda function: TeamGate(name, function)
