"""Guesses what a program uses that no manifest declares, for `init` to propose as `watch` paths."""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from pulumi_pipeline.model.errors import attempt
from pulumi_pipeline.model.ids import literal_pattern
from pulumi_pipeline.model.layout import Project
from pulumi_pipeline.repository.git import Git, find_root
from pulumi_pipeline.system.debug_log import ignoring
from pulumi_pipeline.workspace.discovery.estate import Estate
from pulumi_pipeline.workspace.discovery.packages.graph import PackageGraph
from pulumi_pipeline.workspace.discovery.packages.manifests import Manifests, join
from pulumi_pipeline.workspace.discovery.packages.nodejs import NodeJs

_LOCK_FILES = {
    "python": ("uv.lock", "poetry.lock", "pdm.lock", "Pipfile.lock", "requirements.txt"),
    "nodejs": ("package-lock.json", "yarn.lock", "pnpm-lock.yaml", "bun.lock"),
    "go": ("go.mod", "go.sum", "go.work"),
    "dotnet": ("Directory.Packages.props", "Directory.Build.props"),
}
_SOURCES = (".py", ".ts", ".js", ".go", ".csproj", "package.json", "go.mod", "requirements.txt", ".toml")
_MANY_SCOPES = 12
_LARGEST_SOURCE = 1 << 20
_PYTHON_IMPORT = re.compile(r"^[ \t]*(?:from|import)\s+([A-Za-z_][\w.]*)", re.MULTILINE)
_RELATIVE_PATH = re.compile(r"(?<![\w./])(?<!\.\.\\)(?:\.\.[/\\])+[\w@-][\w./\\@-]*")
_PACKAGE_IMPORT = re.compile(r"""\b(?:from|import|require)[\s(]*["']((?:@[\w.-]+/)?\w[\w.-]*)""")
_GO_MODULE = re.compile(r"^module\s+(\S+)", re.MULTILINE)


def propose_watch(estate: Estate) -> dict[str, list[str]]:
    """Return path globs by step pattern. Those that nearly every scope uses are listed once, under `*/*`."""
    if find_root(estate.root) is None:
        return {}
    listed = Git(estate.root).fields("ls-files", "-z", "--cached", "--others", "--exclude-standard")
    finder = _Finder(estate, listed)
    scopes = sorted({stack.scope for stack in estate.stacks.values()})
    found = {scope: finder.shared_by(estate.projects[scope]) for scope in scopes}
    users = Counter(glob for globs in found.values() for glob in globs)
    # A few steps selected needlessly cost less than a config too long to read.
    enough = len(scopes) if len(scopes) < _MANY_SCOPES else 0.75 * len(scopes)
    common = {glob for glob, number in users.items() if number >= enough}
    proposed = {"*/*": common} | {f"{literal_pattern(scope)}/*": found[scope] - common for scope in scopes}
    return {pattern: sorted(globs) for pattern, globs in proposed.items() if globs}


class _Finder:
    def __init__(self, estate: Estate, listed: list[str]) -> None:
        self._estate = estate
        self._files = {estate.root / path for path in listed}
        self._sources: dict[Path, list[Path]] = defaultdict(list)
        self._projects = {project.directory for project in estate.projects.values()}
        self._above_projects = {folder for project in self._projects for folder in project.parents}
        self._uses: dict[Path, set[Path]] = {}
        manifests = Manifests(estate.root, lambda: listed)
        self._declared = PackageGraph(estate, manifests)
        self._nodejs = NodeJs(manifests)
        for file in self._files:
            for folder in file.parents:
                self._sources[folder] += [file] if file.name.endswith(_SOURCES) else []

    def shared_by(self, project: Project) -> set[str]:
        folders = self._folders_up_to_root(project.directory)[1:]
        lock_files = _LOCK_FILES.get(project.runtime, ())
        found = self._files.intersection(folder / name for folder in folders for name in lock_files)
        # A library's own imports count too.
        for place in (queue := [project.directory]):
            used = self._used_by(place) - found
            new = {each for each in used if not each.is_relative_to(project.directory)}
            found |= new
            queue += [each for each in new if each not in self._projects]
        outermost = (path for path in found if not found & set(path.parents))
        return {self._glob(path) for path in outermost if not self._is_declared(project, path)}

    def _is_declared(self, project: Project, path: Path) -> bool:
        """Say whether the project's manifests already make this file or folder part of its steps."""
        files = self._sources.get(path) or [path]
        return all(project.scope in self._declared.users(self._estate.relative(file)) for file in files)

    def _glob(self, path: Path) -> str:
        name = re.sub(r"([][*?\\])", r"\\\1", self._estate.relative(path))
        return f"{name}/**" if path in self._sources else name if "/" in name else f"/{name}"

    def _folders_up_to_root(self, path: Path) -> list[Path]:
        return [folder for folder in (path, *path.parents) if folder.is_relative_to(self._estate.root)]

    def _used_by(self, place: Path) -> set[Path]:
        if place not in self._uses:
            named = (path for file in self._sources.get(place, [place]) for path in self._named_in(file))
            self._uses[place] = {
                path
                for path in named
                if (path in self._files or path in self._sources)
                and path.suffix != ".md"
                and path not in self._above_projects
                and path.is_relative_to(self._estate.root)
            }
        return self._uses[place]

    def _named_in(self, file: Path) -> Iterator[Path]:
        text = _read(file) if file.name.endswith(_SOURCES) else ""
        for relative in _RELATIVE_PATH.findall(text):
            path = Path(os.path.normpath(file.parent / relative.replace("\\", "/")))
            yield from (path, Path(f"{path}.ts"), Path(f"{path}.js"))
            if path.suffix == ".csproj":
                yield path.parent
        if file.suffix == ".py":
            around = (
                folder / name
                for folder in self._folders_up_to_root(file.parent)
                for name in ("", "src", "lib")
            )
            bases = [base for base in around if base in self._sources]
            for module in set(_PYTHON_IMPORT.findall(text)):
                yield from (path for base in bases for path in self._library(base, module.split(".")))
        elif file.suffix in (".ts", ".js"):
            # npm, yarn and bun link every member of a workspace, so an undeclared one can be imported.
            members = attempt(lambda: self._nodejs.members_beside(join(self._estate.relative(file.parent))))
            if isinstance(members, dict):
                folders = (each for name in _PACKAGE_IMPORT.findall(text) for each in members.get(name, ()))
                yield from (self._estate.root / folder for folder in folders)
        elif file.suffix == ".go":
            for folder in self._folders_up_to_root(file.parent):
                for module in _GO_MODULE.findall(_read(folder / "go.mod")):
                    for package in re.findall(f'"{re.escape(module)}/([^"]+)"', text):
                        yield from self._library(folder, package.split("/"))

    def _library(self, base: Path, names: list[str]) -> Iterator[Path]:
        """Yield the outermost package or module on an import's path that holds no project."""
        for name in names:
            base /= name
            if base not in self._above_projects:
                yield Path(f"{base}.py")
                if self._sources.get(base):
                    yield base
                return


def _read(file: Path) -> str:
    with ignoring(OSError, doing="reading a program's file"), file.open("rb") as content:
        return content.read(_LARGEST_SOURCE).decode(errors="replace")
    return ""
