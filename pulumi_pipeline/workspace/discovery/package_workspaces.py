"""Says how each project's dependencies are installed: by `pulumi install`, or once for a whole workspace."""

from pathlib import Path

from pulumi_pipeline.model.layout import Project
from pulumi_pipeline.pulumi_cli.program.installing import Dependencies
from pulumi_pipeline.workspace.discovery.estate import Estate
from pulumi_pipeline.workspace.discovery.packages.manifests import Manifests, is_outside, join
from pulumi_pipeline.workspace.discovery.packages.nodejs import MANAGER_BY_FILE, PACKAGE_FILES, NodeJs
from pulumi_pipeline.workspace.discovery.packages.python import PYPROJECT, Python
from pulumi_pipeline.workspace.discovery.projects import program_folder

_MANAGERS = ("npm", *MANAGER_BY_FILE.values())
# By itself `uv sync` removes what the other members need, and pulumi-pipeline too if it is installed there.
_UV_SYNC = ("uv", "sync", "--all-packages", "--inexact")


def dependencies_of(estate: Estate, project: Project) -> Dependencies:
    folder = program_folder(project.main) if project.main else project.directory
    # Nothing above the repository is the project's, whatever lies there.
    root = folder if is_outside(estate.relative(folder)) else estate.root
    program, manifests = join(folder.relative_to(root).as_posix()), Manifests(root)
    if project.runtime in ("nodejs", "bun"):
        return _of_node(root, manifests, project, program)
    if project.runtime == "python":
        return _of_python(root, manifests, project, program)
    if project.runtime == "go":
        return _of_go(root, manifests, program)
    return Dependencies(folder)


def _of_node(root: Path, manifests: Manifests, project: Project, program: str) -> Dependencies:
    package, nodejs = manifests.nearest(program, *PACKAGE_FILES), NodeJs(manifests)
    if package is None:
        return Dependencies(root / program, ())
    top = nodejs.workspace_of(package)
    if top is None and package == program:
        return Dependencies(root / package)
    top = package if top is None else top
    named = str(nodejs.package_file(top).get("packageManager")).partition("@")[0]
    by_files = (manager for name, manager in MANAGER_BY_FILE.items() if manifests.exists(join(top, name)))
    manager = next(each for each in (named, *by_files, project.toolchain, "npm") if each in _MANAGERS)
    return Dependencies(root / top, (manager, "install"))


def _of_python(root: Path, manifests: Manifests, project: Project, program: str) -> Dependencies:
    has_requirements = manifests.exists(join(program, "requirements.txt"))
    uv, poetry = (manifests.nearest(program, name) for name in ("uv.lock", "poetry.lock"))
    toolchain = project.toolchain
    if not toolchain and not has_requirements:
        toolchain = "uv" if uv is not None else "poetry" if poetry is not None else "pip"
    if toolchain == "uv" and (top := _uv_root(manifests, program)) is not None:
        is_usual = not project.names_virtualenv or project.virtualenv == root / top / ".venv"
        env = () if is_usual else (("UV_PROJECT_ENVIRONMENT", str(project.virtualenv)),)
        return Dependencies(root / top, _UV_SYNC, env)
    if toolchain == "poetry" and poetry not in (None, program):
        return Dependencies(root / str(poetry), ("poetry", "install", "--no-ansi"))
    if toolchain in ("uv", "poetry"):
        return Dependencies(root / program)
    if project.virtualenv:
        return Dependencies(project.virtualenv)
    # All of these share the Python on PATH. For one that asks for nothing, Pulumi would only upgrade pip.
    return Dependencies(root, None if has_requirements else ())


def _uv_root(manifests: Manifests, program: str) -> str | None:
    """Return the root of the uv workspace that lists the program's project, or else that project's folder.

    With no workspace and no lock file it returns None, since Pulumi may have to write the project first.
    """
    package = manifests.nearest(program, PYPROJECT, "uv.lock")
    if package is None:
        return None
    top = Python(manifests).workspace_of(package)
    if top is None and manifests.nearest(program, "uv.lock") is not None:
        return package
    return top


def _of_go(root: Path, manifests: Manifests, program: str) -> Dependencies:
    """Avoid `pulumi install` except in a new module, since its `go mod tidy` rewrites committed files."""
    module = manifests.nearest(program, "go.mod")
    folder = root / (program if module is None else module)
    if (folder / "vendor/modules.txt").exists():
        return Dependencies(folder, ())
    return Dependencies(folder, ("go", "mod", "download") if (folder / "go.sum").exists() else None)
