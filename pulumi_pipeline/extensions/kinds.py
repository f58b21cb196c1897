"""Ready-made Python steps: run a command, ask for confirmation, generate a file."""

import difflib
import os
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any, overload

from pulumi_pipeline.extensions.context import StepContext
from pulumi_pipeline.extensions.outputs_file import current_text, write_atomically
from pulumi_pipeline.extensions.python_step import A, Actions, B, C, D, Others, Step, Value, definition_of
from pulumi_pipeline.model.errors import StepFailed


def command_step(
    scope: str,
    name: str,
    command: str | Sequence[str],
    *,
    cwd: str = ".",
    env: Mapping[str, str] | None = None,
    actions: Actions = "deploy",
    needs: Others = (),
    before: Others = (),
) -> Step[None]:
    """Make a step that runs a command, with no shell. `cwd` is from the repository root."""

    def run(context: StepContext) -> None:
        context.run(command, cwd=cwd, env=env)

    return Step(f"{scope}/{name}", run, (), actions, needs, before)


def confirm_step(
    scope: str,
    name: str,
    question: str,
    *,
    actions: Actions = "deploy",
    needs: Others = (),
    before: Others = (),
) -> Step[None]:
    """Make a step that fails unless a person says yes, or the run has `--yes`."""

    def ask(context: StepContext) -> None:
        if not context.confirm(question):
            raise StepFailed(f"Not confirmed: {question}", "Answer yes at a terminal, or pass --yes.")

    return Step(f"{scope}/{name}", ask, (), actions, needs, before)


# fmt: off
@overload
def file_step(scope: str, name: str, path: str, render: Callable[[], str],
              /, *,
              needs: Others = ..., before: Others = ...) -> Step[Path]: ...
@overload
def file_step(scope: str, name: str, path: str, render: Callable[[A], str],
              a: Value[A], /, *,
              needs: Others = ..., before: Others = ...) -> Step[Path]: ...
@overload
def file_step(scope: str, name: str, path: str, render: Callable[[A, B], str],
              a: Value[A], b: Value[B], /, *,
              needs: Others = ..., before: Others = ...) -> Step[Path]: ...
@overload
def file_step(scope: str, name: str, path: str, render: Callable[[A, B, C], str],
              a: Value[A], b: Value[B], c: Value[C], /, *,
              needs: Others = ..., before: Others = ...) -> Step[Path]: ...
@overload
def file_step(scope: str, name: str, path: str, render: Callable[[A, B, C, D], str],
              a: Value[A], b: Value[B], c: Value[C], d: Value[D], /, *,
              needs: Others = ..., before: Others = ...) -> Step[Path]: ...
# fmt: on
def file_step(
    scope: str,
    name: str,
    path: str,
    render: Callable[..., str],
    /,
    *takes: Value[Any],
    needs: Others = (),
    before: Others = (),
) -> Step[Path]:
    """Make a step that keeps the file at `path` equal to what `render` returns. Its diff shows the change."""
    path = str(path)

    def generate(context: StepContext, *values: object) -> Path:
        file = context.root / path
        old, new = current_text(file), render(*values)
        if not isinstance(new, str):
            raise StepFailed(f"The function for {path} returned {type(new).__name__}, and must return text.")
        if old != new:
            if context.action == "diff":
                context.log(_difference(path, old, new))
            else:
                write_atomically(file, new)
            context.report_change(path, "create" if old is None else "update")
        return file

    made = Step(f"{scope}/{name}", generate, takes, ("diff", "deploy"), needs, before)
    definition_of(made).writes = os.path.normpath(path)
    return made


def _difference(path: str, old: str | None, new: str) -> str:
    lines = difflib.unified_diff((old or "").splitlines(), new.splitlines(), path, path, lineterm="")
    unseen = "would be made, empty" if old is None else "would change only in how its lines end"
    return "\n".join(lines) or f"{path} {unseen}."
