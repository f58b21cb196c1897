"""Pulumi projects and stacks, as they lie in the repository."""

from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct


class Project(Struct, frozen=True):
    scope: str
    name: str
    file: Path
    runtime: str
    config_directory: Path
    main: Path | None = None
    backend_url: str | None = None
    # Of a Python project's `runtime.options`.
    toolchain: str = ""
    virtualenv: Path | None = None

    @property
    def directory(self) -> Path:
        return self.file.parent


class Stack(Struct, frozen=True):
    """One stack file, with the `settings` that apply to it."""

    id: str
    name: str
    project: Project
    organization: str | None = None
    env: Mapping[str, str] = {}

    @property
    def scope(self) -> str:
        return self.project.scope

    @property
    def file(self) -> Path:
        return self.project.config_directory / f"Pulumi.{self.name}{self.project.file.suffix}"

    @property
    def qualified_name(self) -> str:
        """What `pulumi --stack` takes."""
        return f"{self.organization}/{self.project.name}/{self.name}" if self.organization else self.name
