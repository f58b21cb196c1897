"""Follows manifests from each program, through any number of packages, to the paths that it depends on."""

import posixpath
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cache, partial
from pathlib import Path

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Project
from pulumi_pipeline.workspace.discovery.estate import Estate
from pulumi_pipeline.workspace.discovery.packages.ecosystem import Ecosystem
from pulumi_pipeline.workspace.discovery.packages.go import Go
from pulumi_pipeline.workspace.discovery.packages.manifests import Manifests, Use, is_outside, join, upwards
from pulumi_pipeline.workspace.discovery.packages.nodejs import NodeJs
from pulumi_pipeline.workspace.discovery.packages.python import Python
from pulumi_pipeline.workspace.discovery.projects import program_folder

_MANIFEST_NAMES = {name for kind in (NodeJs, Python, Go) for name in kind.manifest_names}
# Hidden files, tests and Invoke's tasks, which no program imports.
NOT_IMPORTED = re.compile(
    r"(^|/)(\.|(tests?|__tests__)/|conftest\.py$)|[._](test|spec)\.\w+$|^tasks(\.py$|/)"
)


class PackageGraph:
    """Says which scopes' programs depend on a path, going by the manifests alone.

    A package that a program depends on counts whole, less any Pulumi project inside it. A package that holds
    the program itself may be the whole repository, so only its source files in that language count, less
    other projects and packages. If a manifest can't be read, every package in that language counts.
    """

    def __init__(self, estate: Estate, manifests: Manifests) -> None:
        self._estate = estate
        self._manifests = manifests
        self._nodejs = NodeJs(manifests)
        self._ecosystems: dict[str, Ecosystem] = {
            "nodejs": self._nodejs,
            "bun": self._nodejs,
            "python": Python(manifests),
            "go": Go(manifests),
        }
        self._of_package = cache(
            lambda ecosystem, folder: self._read(ecosystem, ecosystem.of_package(folder))
        )
        self._programs = {
            self._relative(folder)
            for project in estate.projects.values()
            for folder in (project.directory, program_folder(project.main or project.directory))
        }
        # The scopes that depend on all that is at a path, and on the source files below a folder.
        self._whole: dict[str, set[str]] = defaultdict(set)
        self._sources: dict[str, dict[Ecosystem, set[str]]] = defaultdict(partial(defaultdict, set))
        # Git names only a submodule or a link when something inside it changes.
        self._around: dict[str, set[str]] = defaultdict(set)
        # By scope, the paths at or below which all of its dependencies lie.
        self.roots: dict[str, set[str]] = defaultdict(set)
        self.warnings: set[str] = set()
        for scope in estate.scopes_in_use():
            self._add(estate.projects[scope])

    def users(self, path: str) -> set[str]:
        """Return the scopes whose programs depend on this path."""
        scopes = set(self._around.get(path, ()))
        below: list[str] = []
        for each in upwards(path):
            scopes.update(self._whole.get(each, ()))
            for ecosystem, users in self._sources.get(each, {}).items():
                if self._is_source(ecosystem, path, below[1:]):
                    scopes |= users
            if each in self._programs:
                break
            below.append(each)
        return scopes

    def is_manifest(self, path: str) -> bool:
        """Say whether a change to this file could change the graph."""
        return path in self._manifests.consulted or posixpath.basename(path) in _MANIFEST_NAMES

    def _is_source(self, ecosystem: Ecosystem, path: str, folders_between: list[str]) -> bool:
        if not path.endswith(ecosystem.source_suffixes) or NOT_IMPORTED.search(path):
            return False
        manifests = (join(folder, name) for folder in folders_between for name in ecosystem.manifest_names)
        return not any(map(self._manifests.exists, manifests))

    def _add(self, project: Project) -> None:
        program = self._relative(program_folder(project.main or project.directory))
        if is_outside(program):
            return
        above = list(upwards(program))
        queue, seen = list(self._start(project, program)), set()
        for ecosystem, use in queue:
            is_another_program = use.kind == "importable" and use.path in self._programs
            if (ecosystem, use) in seen or is_outside(use.path) or is_another_program:
                continue
            seen.add((ecosystem, use))
            self.roots[project.scope].add(use.path)
            if use.path in above:
                for folder in above[1 : above.index(use.path) + 1]:
                    self._sources[folder][ecosystem].add(project.scope)
            else:
                self._whole[use.path].add(project.scope)
                for folder in upwards(use.path):
                    self._around[folder].add(project.scope)
            if use.kind != "file":
                queue += self._of_package(ecosystem, use.path)

    def _start(self, project: Project, program: str) -> Iterator[tuple[Ecosystem, Use]]:
        """Yield what the program's manifests and its project file lead to."""
        if ecosystem := self._ecosystems.get(project.runtime):
            yield from self._read(ecosystem, ecosystem.of_program(program, project.toolchain))
        if project.tsconfig:
            yield from self._read(self._nodejs, self._nodejs.of_tsconfig(self._relative(project.tsconfig)))
        # A component under `packages` is a program too, and may be in any language.
        for folder in map(self._relative, project.local_packages):
            yield self._nodejs, Use("file", folder)
            for each in set(self._ecosystems.values()):
                if any(self._manifests.exists(join(folder, name)) for name in each.manifest_names):
                    yield from self._read(each, each.of_program(folder, ""))

    def _read(self, ecosystem: Ecosystem, uses: Iterable[Use]) -> list[tuple[Ecosystem, Use]]:
        """Collect what a reader yields. If a manifest is broken, add every package that it might name."""
        found = []
        try:
            for use in uses:
                found.append(use)
        except PipelineError as error:
            self.warnings.add(
                f"{error.message} Until that is fixed, the programs that use it count as depending on every "
                "package in their language."
            )
            folders = self._manifests.folders_with(*ecosystem.manifest_names)
            found += (Use("importable", folder) for folder in folders)
        return [(ecosystem, use) for use in found]

    def _relative(self, path: Path) -> str:
        return join(self._estate.relative(path))
