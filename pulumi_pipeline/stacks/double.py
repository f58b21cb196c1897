"""A project of the same name. Beside the real one, Pulumi would change files and the selected stack."""

import json
import tempfile
from pathlib import Path

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.stacks.backend import backend_folder, backend_url
from pulumi_pipeline.stacks.cli import ask


def write_double(stack: Stack, folder: Path) -> None:
    project = {"name": stack.project.name, "runtime": stack.project.runtime}
    (folder / stack.project.file.name).write_text(json.dumps(project))


def ask_in_double(stack: Stack, *arguments: str, given: bytes | None = None) -> None:
    backend = backend_folder(stack)
    env = {"PULUMI_BACKEND_URL": f"file://{backend}" if backend else backend_url(stack)}
    with tempfile.TemporaryDirectory() as folder:
        write_double(stack, Path(folder))
        ask(stack, *arguments, cwd=Path(folder), env=env, given=given)
