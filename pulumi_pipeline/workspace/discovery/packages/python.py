"""Reads `pyproject.toml`, uv's workspaces, and pip's requirements files."""

import posixpath
import re
from collections.abc import Iterator
from functools import cache
from typing import Any
from urllib.parse import unquote

from pulumi_pipeline.workspace.discovery.packages.ecosystem import Ecosystem
from pulumi_pipeline.workspace.discovery.packages.manifests import (
    Manifests,
    Members,
    Use,
    join,
    path_from,
    strings,
    upwards,
)
from pulumi_pipeline.workspace.source.files import mapping

PYPROJECT = "pyproject.toml"
_REQUIREMENTS = "requirements.txt"
_INSTALL_FILES = (PYPROJECT, "uv.lock", "poetry.lock", "pdm.lock")
_REQUIREMENT_LISTS = (
    "project.dependencies",
    "project.optional-dependencies",
    "dependency-groups",
    "tool.uv.dev-dependencies",
    "tool.pdm.dev-dependencies",
)
_NAME = re.compile(r"\s*([\w.-]*)")
_COMMENT = re.compile(r"(^|\s)#.*")
_OTHER_FILE = re.compile(r"(?:-[rc]|--requirement|--constraint)[\s=]*(.+)")
# As in `-e ../lib[aws]`, `libs/naming` and `naming @ file:///${PROJECT_ROOT}/../lib ; python_version > "3"`.
_LOCAL_PATH = re.compile(
    r"""(?:(?:-e|--editable)[\s=]*)?["']?(?:[\w.-]+\s*(?:\[[^\]]*\])?\s*@\s*)?"""
    r"(?:(?:file:/*)?(?:\$\{PROJECT_ROOT\}|\$\{PWD\}|\{root:uri\})/?|file:(?://(?=\.))?|(?=\.|\w[\w.-]*[/\\]))"
    r"""(.*?)\s*(?:[\[;#"']|\s--|$)"""
)


class Python(Ecosystem):
    manifest_names = (PYPROJECT, "setup.py", _REQUIREMENTS)
    source_suffixes = (".py",)

    def __init__(self, manifests: Manifests) -> None:
        super().__init__(manifests)
        self._members = cache(self._read_members)
        self._members_by_name = cache(self._read_members_by_name)

    def of_program(self, folder: str, toolchain: str) -> Iterator[Use]:
        names = (PYPROJECT,) if toolchain in ("uv", "poetry") else (PYPROJECT, _REQUIREMENTS)
        home = self.manifests.nearest(folder, *names)
        for each in {folder, folder if home is None else home}:
            yield from self._of_requirements(join(each, _REQUIREMENTS), each, set())
        if home is None:
            return
        yield from self.of_package(home)
        # The program can import the code around it only if that code is installed.
        for package in {home, self.workspace_of(home)}:
            if package is not None and self._is_installed(package):
                yield Use("package", package)

    def of_package(self, folder: str) -> Iterator[Use]:
        manifest, top = self._pyproject(folder), self.workspace_of(folder)
        tools = mapping(manifest, "tool")
        if not ("project" in manifest or "uv" in tools or "poetry" in tools):
            return  # It only configures tools.
        for each in {folder, folder if top is None else top}:
            yield from (Use("file", join(each, name)) for name in _INSTALL_FILES)
        requirements = list(strings([_at(manifest, keys) for keys in _REQUIREMENT_LISTS]))
        for requirement in requirements:
            yield from _local_path(folder, requirement)
        for table in _poetry_tables(mapping(tools, "poetry")):
            yield from _path_sources(folder, list(table.values()))
        for file in strings(mapping(tools, "setuptools", "dynamic", "dependencies").get("file")):
            yield from self._of_requirements(path_from(folder, file), folder, set())
        yield from _path_sources(folder, list(mapping(tools, "uv", "sources").values()))
        if top is not None:
            # A member inherits the sources that its workspace's root gives.
            sources = mapping(self._pyproject(top), "tool", "uv", "sources")
            inherited = {_normalized(name): source for name, source in sources.items()}
            members = self._members_by_name(top)
            for name in map(_normalized, requirements):
                yield from _path_sources(top, inherited.get(name))
                yield from [Use("package", members[name])] if name in members else []

    def workspace_of(self, package: str) -> str | None:
        """Return the root of the uv workspace that lists this package, or that is this package.

        Like uv, it looks no further than the first `pyproject.toml` above that has a project or a workspace.
        """
        for top in upwards(package):
            members = self._members(top)
            if members is not None:
                return top if package in members else None
            if top != package and "project" in self._pyproject(top):
                break
        return None

    def _pyproject(self, folder: str) -> dict[str, Any]:
        return self.manifests.data(join(folder, PYPROJECT))

    def _is_installed(self, folder: str) -> bool:
        manifest = self._pyproject(folder)
        tools = mapping(manifest, "tool")
        says = mapping(tools, "uv").get("package", mapping(tools, "poetry").get("package-mode"))
        return says if isinstance(says, bool) else "build-system" in manifest or "poetry" in tools

    def _read_members(self, top: str) -> Members | None:
        workspace = _at(self._pyproject(top), "tool.uv.workspace")
        if not isinstance(workspace, dict):
            return None
        excluded = (f"!{glob}" for glob in strings(workspace.get("exclude")))
        return Members(top, [*strings(workspace.get("members")), *excluded])

    def _read_members_by_name(self, top: str) -> dict[str, str]:
        members = self._members(top) or ()
        folders = (folder for folder in self.manifests.folders_with(PYPROJECT) if folder in members)
        names = {folder: _at(self._pyproject(folder), "project.name") for folder in folders}
        return {_normalized(name): folder for folder, name in names.items() if isinstance(name, str)}

    def _of_requirements(self, file: str, installed_from: str, seen: set[str]) -> Iterator[Use]:
        """Read a requirements file. pip finds packages from where it runs, and other files from this one."""
        seen.add(file)
        yield Use("file", file)
        for line in re.sub(r"\\\r?\n", "", self.manifests.text(file)).splitlines():
            requirement = _COMMENT.sub("", line).strip()
            other = _OTHER_FILE.fullmatch(requirement)
            if other is None:
                yield from _local_path(installed_from, requirement)
            elif (path := path_from(posixpath.dirname(file), other[1].strip("\"'"))) not in seen:
                yield from self._of_requirements(path, installed_from, seen)


def _at(manifest: dict[str, Any], dotted: str) -> Any:
    *tables, key = dotted.split(".")
    return mapping(manifest, *tables).get(key)


def _normalized(requirement: str) -> str:
    """Return a requirement's package name, spelt so that `My_Lib` and `my-lib` are equal."""
    return re.sub(r"[-_.]+", "-", _NAME.findall(requirement)[0]).lower()


def _local_path(folder: str, requirement: str) -> Iterator[Use]:
    if found := _LOCAL_PATH.match(requirement):
        yield Use("package", path_from(folder, unquote(found[1])))


def _poetry_tables(poetry: dict[str, Any]) -> Iterator[dict[str, Any]]:
    yield from (mapping(poetry, name) for name in ("dependencies", "dev-dependencies"))
    yield from (mapping(group, "dependencies") for group in mapping(poetry, "group").values())


def _path_sources(folder: str, sources: Any) -> Iterator[Use]:
    """Yield the `path` of a source of uv's or Poetry's, or of each in a list of them."""
    if isinstance(sources, list):
        for each in sources:
            yield from _path_sources(folder, each)
    elif isinstance(path := mapping(sources).get("path"), str):
        yield Use("package", path_from(folder, path))
