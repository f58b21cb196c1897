"""Runs Pulumi commands in a temporary project that has the real one's name.

In the real project's folder, some commands would change its files or the selected stack.
"""

import json
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.backend import backend_folder, backend_url
from pulumi_pipeline.pulumi_cli.cli import ask


def write_stub_project(stack: Stack, folder: Path) -> None:
    project = {"name": stack.project.name, "runtime": stack.project.runtime}
    (folder / stack.project.file.name).write_text(json.dumps(project))


class StubProject(NamedTuple):
    stack: Stack
    folder: Path

    def file_of(self, stack: Stack) -> Path:
        return self.folder / f"Pulumi.{stack.name}{stack.project.file.suffix}"

    def ask(self, *arguments: str, given: bytes | None = None) -> bytes:
        backend = backend_folder(self.stack)
        env = {"PULUMI_BACKEND_URL": f"file://{backend}" if backend else backend_url(self.stack)}
        return ask(self.stack, *arguments, cwd=self.folder, env=env, given=given)


@contextmanager
def stub_project_of(stack: Stack) -> Iterator[StubProject]:
    with tempfile.TemporaryDirectory() as folder:
        write_stub_project(stack, Path(folder))
        yield StubProject(stack, Path(folder))


def ask_in_stub_project(stack: Stack, *arguments: str, given: bytes | None = None) -> None:
    with stub_project_of(stack) as stub:
        stub.ask(*arguments, given=given)
