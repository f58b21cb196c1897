"""What a test tells a program in place of a cloud, a backend and a key."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from typing import Any, TypeAlias

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.values import Secret


@dataclass(frozen=True, kw_only=True)
class Request:
    """What a program asked for. An answer that is a function receives it."""

    step: str
    """The stack whose program asks, as `<scope>/<stack>`."""
    token: str
    """A resource's type, or a lookup's token."""
    name: str
    """A resource's name, or the stack that a StackReference names. Empty for a lookup."""
    inputs: Mapping[str, Any] = field(repr=False)
    """A resource's inputs or a lookup's arguments, in camelCase."""


Answer: TypeAlias = Mapping[str, Any] | Callable[[Request], Mapping[str, Any]]


@dataclass(frozen=True, kw_only=True)
class Answers:
    """Additions to the built-in answers. In the first three tables, a key may be a glob."""

    stack_outputs: Mapping[str, Answer] = field(default_factory=dict)
    """A StackReference's outputs, by the name in the program or by step id."""
    lookups: Mapping[str, Answer] = field(default_factory=dict)
    """A lookup's result, by token."""
    resources: Mapping[str, Answer] = field(default_factory=dict)
    """A resource's computed outputs, by type. `id` sets its id."""
    config: Mapping[str, Any] = field(default_factory=dict, repr=False)
    """Values that replace those of the stack file."""
    env: Mapping[str, str] = field(default_factory=dict, repr=False)
    """More environment variables for the program."""
    allow_network: bool = False
    """Let the program open connections of its own. boto3 still can't."""

    def __post_init__(self) -> None:
        for table in ("stack_outputs", "lookups", "resources", "config", "env"):
            given = getattr(self, table)
            if not isinstance(given, Mapping) or not all(isinstance(key, str) for key in given):
                raise TypeError(f"Answers({table}=...) takes a dict whose keys are strings.")
        for table in ("stack_outputs", "lookups", "resources"):
            for key, answer in getattr(self, table).items():
                if not isinstance(answer, Mapping) and not callable(answer):
                    raise TypeError(
                        f"Answers({table}=...) gives a {type(answer).__name__} for {key!r}. "
                        "Give a dict of properties, or a function that returns one."
                    )
        for name, value in self.env.items():
            if not isinstance(value, str):
                raise TypeError(f"Answers(env=...) gives a {type(value).__name__} for {name}. Give a string.")


def checked_answers(answers: Answers | None) -> Answers:
    if answers is not None and not isinstance(answers, Answers):
        raise TypeError(f"`answers` is a {type(answers).__name__}. Give Answers(...).")
    return answers or Answers()


def find_answer(table: Mapping[str, Answer], request: Request, *names: str) -> dict[str, Any] | None:
    """Return the answer under one of these names, else under the first glob that matches one."""
    exact = [name for name in names if name in table]
    keys = exact or [key for key in table if any(fnmatchcase(name, key) for name in names)]
    if not keys:
        return None
    answer = table[keys[0]]
    try:
        result = answer(request) if callable(answer) else answer
    except BaseException as error:  # pytest.fail raises no Exception.
        raise PipelineError(
            f"The answer for {keys[0]!r} raised {type(error).__name__}: {error}", "Fix that function."
        ) from None
    if not isinstance(result, Mapping):
        raise PipelineError(
            f"The answer for {keys[0]!r} returned a {type(result).__name__}.", "Return a dict of properties."
        )
    return dict(plain_data(result))


def plain_data(value: Any) -> Any:
    """Convert a value that a test gave into dicts, lists, scalars and secrets."""
    if isinstance(value, Secret):
        return Secret(plain_data(value.value))
    if isinstance(value, Mapping):
        return {str(key): plain_data(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain_data(item) for item in value]
    if value is None or isinstance(value, str | int | float):
        return value
    raise PipelineError(
        f"An answer holds a {type(value).__name__}, which Pulumi can't carry.",
        "Use strings, numbers, booleans, lists, dicts and Secret.",
    )
