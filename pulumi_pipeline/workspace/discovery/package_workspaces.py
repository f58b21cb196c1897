"""How each project's dependencies are installed: by `pulumi install`, or once for its whole workspace."""

import os
import re
from pathlib import Path
from typing import Any

from pulumi_pipeline.model.layout import Project
from pulumi_pipeline.pulumi_cli.program.installing import Dependencies
from pulumi_pipeline.workspace.changes.files import program_folder
from pulumi_pipeline.workspace.config.documents import read_document
from pulumi_pipeline.workspace.config.path_globs import PathGlobs
from pulumi_pipeline.workspace.discovery.estate import Estate
from pulumi_pipeline.workspace.source.files import mapping

_PNPM_WORKSPACE = "pnpm-workspace.yaml"
_MANAGER_FILES = {
    _PNPM_WORKSPACE: "pnpm",
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
}
_MANAGERS = ("npm", *_MANAGER_FILES.values())
_ALTERNATIVES = re.compile(r"\{([^{}]*)\}")
# By itself `uv sync` removes what the other members need, and pulumi-pipeline too if it is installed there.
_UV_SYNC = ("uv", "sync", "--all-packages", "--inexact")


def dependencies_of(estate: Estate, project: Project) -> Dependencies:
    program = program_folder(project.main) if project.main else project.directory
    # Nothing above the repository is the project's, whatever lies there.
    folders = [program, *(each for each in program.parents if each.is_relative_to(estate.root))]
    if project.runtime in ("nodejs", "bun"):
        return _of_node(estate, project, folders)
    if project.runtime == "python":
        return _of_python(estate, project, folders)
    if project.runtime == "go":
        return _of_go(folders)
    return Dependencies(program)


def _nearest(folders: list[Path], *names: str) -> Path | None:
    return next((each for each in folders if any(os.path.exists(each / name) for name in names)), None)


def _of_node(estate: Estate, project: Project, folders: list[Path]) -> Dependencies:
    package = _nearest(folders, "package.json", "package.yaml")
    if package is None:
        return Dependencies(folders[0], ())
    around = folders[folders.index(package) :]
    top = next((each for each in around if _is_workspace_of(estate, each, package)), None)
    if top is None and package == folders[0]:
        return Dependencies(package)
    top = top or package
    named = str(_read(estate, top / "package.json").get("packageManager")).partition("@")[0]
    by_files = (manager for name, manager in _MANAGER_FILES.items() if os.path.exists(top / name))
    manager = next(each for each in (named, *by_files, project.toolchain, "npm") if each in _MANAGERS)
    return Dependencies(top, (manager, "install"))


def _is_workspace_of(estate: Estate, folder: Path, package: Path) -> bool:
    listed = _read(estate, folder / _PNPM_WORKSPACE) or _read(estate, folder / "package.json").get(
        "workspaces"
    )
    # Yarn also takes the list under `packages`, as pnpm does.
    globs = listed.get("packages") if isinstance(listed, dict) else listed
    if not isinstance(globs, list) or not globs:
        return False
    manifests = [
        f"{'!' if glob.startswith('!') else ''}/{os.path.normpath(glob.removeprefix('!'))}/package.json"
        for written in globs
        for glob in _expanded(str(written))
        if ".." not in glob.split("/")
    ]
    return folder == package or PathGlobs(manifests).match(f"{package.relative_to(folder)}/package.json")


def _expanded(glob: str) -> list[str]:
    """`{apps,infra}/*` as two globs."""
    found = _ALTERNATIVES.search(glob)
    if found is None:
        return [glob]
    return [f"{glob[: found.start()]}{choice}{glob[found.end() :]}" for choice in found[1].split(",")]


def _read(estate: Estate, file: Path) -> dict[str, Any]:
    return mapping(read_document(file, estate.relative(file)).value) if file.is_file() else {}


def _of_python(estate: Estate, project: Project, folders: list[Path]) -> Dependencies:
    has_requirements = (folders[0] / "requirements.txt").exists()
    uv, poetry = _nearest(folders, "uv.lock"), _nearest(folders, "poetry.lock")
    toolchain = project.toolchain
    if not toolchain and not has_requirements:
        toolchain = "uv" if uv else "poetry" if poetry else "pip"
    if toolchain == "uv" and (top := uv or _uv_workspace(folders)):
        is_usual = project.virtualenv in (None, top / ".venv") or uv is None
        env = () if is_usual else (("UV_PROJECT_ENVIRONMENT", str(project.virtualenv)),)
        return Dependencies(top, _UV_SYNC, env)
    if toolchain == "poetry" and poetry and poetry != folders[0]:
        return Dependencies(poetry, ("poetry", "install", "--no-ansi"))
    if toolchain in ("uv", "poetry"):
        return Dependencies(folders[0])
    if project.virtualenv:
        return Dependencies(project.virtualenv)
    # All of these share the Python on PATH. For one that asks for nothing, Pulumi would only upgrade pip.
    return Dependencies(estate.root, None if has_requirements else ())


def _uv_workspace(folders: list[Path]) -> Path | None:
    """One whose lock file isn't committed."""
    files = (folder / "pyproject.toml" for folder in folders)
    return next(
        (file.parent for file in files if file.is_file() and b"uv.workspace" in file.read_bytes()), None
    )


def _of_go(folders: list[Path]) -> Dependencies:
    """`pulumi install` runs `go mod tidy`, which rewrites committed files. Only a new module needs it."""
    module = _nearest(folders, "go.mod") or folders[0]
    if (module / "vendor/modules.txt").exists():
        return Dependencies(module, ())
    return Dependencies(module, ("go", "mod", "download") if (module / "go.sum").exists() else None)
