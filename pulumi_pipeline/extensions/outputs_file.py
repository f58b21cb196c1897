"""The ready-made `on_outputs` hook, which keeps each stack's outputs in a file."""

import json
import os
import re
import uuid
from collections.abc import Callable
from pathlib import Path

import yaml

from pulumi_pipeline.extensions.context import active_context
from pulumi_pipeline.extensions.python_step import Outputs
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.ids import StepId, scope_of, stack_of
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE
from pulumi_pipeline.workspace.discovery.projects import PROJECT_FILES, STACK_FILE

# Such as an id with a leading zero, or the short hash 1234e56.
_READS_AS_ANOTHER_TYPE = re.compile(
    r"([-+]?([0-9][0-9_]*\.?[0-9_]*|\.[0-9]+)([eE][-+]?[0-9]+)?|0o[0-7]+|[yYnN])$"
)


def write_outputs(path: str) -> Callable[[StepId, Outputs], None]:
    """Make a hook for `on_outputs` that writes each stack's outputs to a file.

    `path` ends in `.yaml` or `.json`, and has `{scope}` and `{stack}` in it.
    """
    return OutputsFile(str(path))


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
        if unknown := re.search(r"\{(?!scope\}|stack\})[^{}]*\}", self._template):
            raise PipelineError(
                f"write_outputs({self._template!r}) has {unknown[0]}, which stands for nothing.",
                "Use {scope} and {stack}.",
            )
        paths = sorted(map(self.path_for, steps))
        if taken := next(filter(_is_configuration, paths), None):
            raise PipelineError(
                f"write_outputs({self._template!r}) would write {taken}, a name that configuration goes by.",
                "Choose another, such as outputs/{scope}/{stack}.yaml.",
            )
        if len(set(paths)) < len(paths):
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
            text = _as_yaml(outputs)
        if current_text(file) != text:
            write_atomically(file, text)


def _is_configuration(path: str) -> bool:
    """Say whether a path is named like a config, project or stack file, which outputs must not be."""
    name = os.path.basename(path)
    return name in (CONFIG_FILE, *PROJECT_FILES) or STACK_FILE.fullmatch(name) is not None


def _as_yaml(outputs: Outputs) -> str:
    class Dumper(yaml.SafeDumper):
        """Also quotes the text that only other YAML readers take for a number or a boolean."""

    Dumper.add_implicit_resolver("tag:yaml.org,2002:float", _READS_AS_ANOTHER_TYPE, None)
    return yaml.dump(outputs, Dumper=Dumper, sort_keys=True, allow_unicode=True)


def current_text(file: Path) -> str | None:
    return file.read_bytes().decode(errors="replace") if file.exists() else None


def write_atomically(file: Path, text: str) -> None:
    """Replace a file in one step, so that a reader never sees half of it."""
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
