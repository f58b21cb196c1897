"""Step ids, and the patterns that match them."""

import re
from collections.abc import Iterable
from fnmatch import fnmatchcase

from pulumi_pipeline.model.errors import PipelineError

# The names that Pulumi allows.
STACK_NAME = "[A-Za-z0-9_.-]{1,100}"


class StepId(str):
    """A step's id, `<scope>/<stack>`. It is a string, and also gives its two halves."""

    __slots__ = ()

    @property
    def id(self) -> str:
        return str(self)

    @property
    def scope(self) -> str:
        return scope_of(self)

    @property
    def stack(self) -> str:
        return stack_of(self)


def scope_of(step: str) -> str:
    return step.rpartition("/")[0]


def stack_of(step: str) -> str:
    return step.rpartition("/")[2]


def check_pattern(pattern: str) -> str:
    scope, _, stack = pattern.rpartition("/")
    if not scope or not stack:
        word = pattern.strip("/") or "*"
        raise PipelineError(
            f"{pattern!r} is not a step pattern, which is <scope>/<stack>.",
            f"Write '{word}/*' for a scope's stacks, or '*/{stack_of(word)}' for a stack in every scope.",
        )
    return pattern


def check_stack_name(name: str) -> str:
    if not re.fullmatch(STACK_NAME, name):
        raise PipelineError(
            f"{name[:200]!r} is not a stack's name.",
            "Give each in full, in letters, digits and . _ -. An organization goes under `settings`.",
        )
    return name


def matches_scope(glob: str, scope: str) -> bool:
    return glob == scope or (not is_literal(glob) and fnmatchcase(scope, glob))


def matches(pattern: str, step: str) -> bool:
    """Tell whether a step fits a pattern.

    Both are split at the last `/`. Each half of the pattern is a glob, and `*` in the scope half crosses
    folders.
    """
    scope_glob, _, stack_glob = pattern.rpartition("/")
    scope, _, stack = step.rpartition("/")
    return pattern == step or (fnmatchcase(stack, stack_glob) and fnmatchcase(scope, scope_glob))


def matches_any(patterns: Iterable[str] | None, step: str) -> bool:
    return any(matches(pattern, step) for pattern in patterns or ())


def is_literal(pattern: str) -> bool:
    return not any(character in pattern for character in "*?[")


def literal_pattern(step: str) -> str:
    """Return a pattern that matches this id and no other."""
    return "".join(f"[{character}]" if character in "*?[" else character for character in step)
