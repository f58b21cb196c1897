"""Pulumi projects and stacks, as they lie in the repository."""

import os
from collections.abc import Mapping
from pathlib import Path

from msgspec import Struct

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.history import Digests
from pulumi_pipeline.model.sandbox import Copy


class Project(Struct, frozen=True):
    scope: str
    name: str
    file: Path
    runtime: str
    config_directory: Path
    main: Path | None = None
    backend_url: str | None = None
    # Of its `runtime.options`. A Node.js project's toolchain is its `packagemanager`.
    toolchain: str = ""
    virtualenv: Path | None = None
    # False where that is only uv's default.
    names_virtualenv: bool = False
    # It lists `packages`, whose SDKs Pulumi generates.
    has_packages: bool = False
    # The components and plugins that it names by a relative path.
    local_packages: tuple[Path, ...] = ()
    # Its `runtime.options.tsconfig`.
    tsconfig: Path | None = None
    # Why its file can't be read. Its name is then a guess.
    problem: PipelineError | None = None

    @property
    def directory(self) -> Path:
        return self.file.parent


class RetryPolicy(Struct, frozen=True):
    """How often an operation is tried, and the team's own expressions for errors that pass."""

    attempts: int = 3
    on: tuple[str, ...] = ()


class Pin(Struct, frozen=True):
    """Says that a stack's files are those of an old commit, checked out at `root`."""

    commit: str
    digests: Digests
    root: Path


class Stack(Struct, frozen=True):
    """One stack, with the `settings` that apply to it."""

    id: str
    name: str
    project: Project
    # From `settings` alone: `organization_of` gives the one that it is in.
    organization: str | None = None
    env: Mapping[str, str] = {}
    # False for a stack that the config or the backend named. Any other whose file has gone is an error.
    needs_file: bool = True
    retries: RetryPolicy = RetryPolicy()
    # Only for a run that plans or applies its program.
    policy_packs: tuple[Path, ...] = ()
    # A sandbox's copy has a name of its own, and its base's id and file.
    sandbox: Copy | None = None
    pin: Pin | None = None
    # The config lists it under `removed`, so a deploy destroys it.
    removed: bool = False

    @property
    def scope(self) -> str:
        return self.project.scope

    @property
    def file(self) -> Path:
        name = self.sandbox.config_of if self.sandbox else self.name
        return self.project.config_directory / f"Pulumi.{name}{self.project.file.suffix}"

    @property
    def is_without_file(self) -> bool:
        return not self.needs_file and not os.path.lexists(self.file)
