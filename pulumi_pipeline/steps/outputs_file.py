"""The ready-made `on_outputs` hook, which keeps each stack's outputs in a file."""

import json
import os
import uuid
from collections.abc import Callable
from pathlib import Path

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.ids import StepId, scope_of, stack_of
from pulumi_pipeline.steps.context import active_context
from pulumi_pipeline.steps.python_step import Outputs


def write_outputs(path: str) -> Callable[[StepId, Outputs], None]:
    """A hook for `on_outputs`. `path` is a `.yaml` or `.json` file, with `{scope}` and `{stack}` in it."""
    return OutputsFile(path)


class OutputsFile:
    def __init__(self, template: str) -> None:
        self._template = template

    def path_for(self, step: str) -> str:
        return os.path.normpath(
            self._template.replace("{scope}", scope_of(step)).replace("{stack}", stack_of(step))
        )

    def check(self, steps: list[str]) -> None:
        if not self._template.endswith((".yaml", ".yml", ".json")):
            raise PipelineError(
                f"write_outputs({self._template!r}) names no format.", "End it in .yaml or .json."
            )
        if len({self.path_for(step) for step in steps}) < len(steps):
            raise PipelineError(
                f"write_outputs({self._template!r}) gives several stacks one file, so each would overwrite "
                "the last.",
                "Put {scope} and {stack} in the path.",
            )

    def __call__(self, step: StepId, outputs: Outputs) -> None:
        context = active_context()
        file = (context.root if context else Path.cwd()) / self.path_for(step)
        if file.suffix == ".json":
            text = json.dumps(outputs, indent=2, sort_keys=True, ensure_ascii=False) + "\n"
        else:
            import yaml

            text = yaml.safe_dump(outputs, sort_keys=True, allow_unicode=True)
        if current_text(file) != text:
            write_atomically(file, text)


def current_text(file: Path) -> str | None:
    return file.read_bytes().decode(errors="replace") if file.exists() else None


def write_atomically(file: Path, text: str) -> None:
    """A reader sees the old file or the new one, never half of either."""
    file = file.resolve()
    file.parent.mkdir(parents=True, exist_ok=True)
    draft = file.with_name(f".{file.name}.{uuid.uuid4().hex}")
    try:
        draft.write_bytes(text.encode(errors="backslashreplace"))
        if file.exists():
            draft.chmod(file.stat().st_mode)
        draft.replace(file)
    finally:
        draft.unlink(missing_ok=True)
