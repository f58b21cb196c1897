"""Finds projects and their stack files, as Pulumi itself would."""

import os
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.ids import STACK_NAME
from pulumi_pipeline.model.layout import Project
from pulumi_pipeline.repository.git import LOCAL_VARIABLES, Git, find_root

# In the order that Pulumi tries them.
PROJECT_FILES = ("Pulumi.json", "Pulumi.yaml", "Pulumi.yml")
STACK_FILE = re.compile(r"Pulumi\.(.+)(\.yaml|\.yml|\.json)", re.DOTALL)

# `Pulumi.<stack>.deploy.yaml` holds a stack's deployment settings, and `Pulumi.README.yaml` is for people.
_STEP_FILE = re.compile(rf"Pulumi\.(?!README\.[a-z]+$)({STACK_NAME})(?<!.{{7}}\.deploy)(\.yaml|\.yml|\.json)")
_NAME_LINE = re.compile(r"""^(?:name|[{ \t]*"name") *: *["']?([A-Za-z0-9_.-]+)""", re.MULTILINE)
_INVALID_IN_PATH = re.compile("[\\0\\ud800-\\udfff]")
_PROGRAM_SUFFIXES = (".py", ".js", ".mjs", ".cjs", ".ts", ".mts", ".cts", ".csproj", ".fsproj", ".vbproj")
_NEVER_SCOPES = {".git", "node_modules", "__pycache__", "site-packages"}


def find_project_files(root: Path, directory: Path) -> list[Path]:
    """List each project's file at or below `directory`, skipping ignored folders and other repositories."""
    ignored = _ignored(root, directory)
    found = []
    for folder, subfolders, files in os.walk(directory):
        if folder != str(directory) and ("pyvenv.cfg" in files or ".git" in files or ".git" in subfolders):
            subfolders.clear()
            continue
        subfolders[:] = [
            name for name in subfolders if name not in _NEVER_SCOPES and f"{folder}/{name}/" not in ignored
        ]
        name = next((name for name in PROJECT_FILES if name in files), None)
        if name and f"{folder}/{name}" not in ignored:
            found.append(f"{folder}/{name}")
    return [Path(file) for file in sorted(found)]


def _ignored(root: Path, directory: Path) -> set[str]:
    """Return the paths that git ignores. A wholly ignored folder is one entry, with a final slash."""
    if find_root(root) is None:
        return set()
    flags = ("-z", "--others", "--ignored", "--exclude-standard", "--directory")
    # A hook's GIT_DIR would make git take `directory` for the top of the work tree.
    paths = Git(directory).fields("ls-files", *flags, unset=LOCAL_VARIABLES)
    return {f"{directory}/{path}" for path in paths}


def broken_project(file: Path, scope: str, problem: PipelineError) -> Project:
    """Make a placeholder for a project whose file can't be read, so that only runs that need it stop."""
    try:
        names = project_names(file.read_text(errors="replace"))
    except OSError:
        names = []
    return Project(scope, names[0] if names else file.parent.name, file, "", file.parent, problem=problem)


def project_names(text: str) -> list[str]:
    """Find the `name` lines in a project file's text, which works even if the file can't be parsed."""
    return _NAME_LINE.findall(text)


def project_from(content: Any, file: Path, scope: str | None, label: str) -> Project:
    """Make a project of a project file's content. With no `scope`, its name is its scope."""
    if not isinstance(content, dict) or not _text(content.get("name")):
        raise PipelineError(
            f"{label} gives no project name, so Pulumi can't use it.",
            "Add `name:` and `runtime:`, or list its scope under `exclude`.",
        )
    runtime, backend, main = content.get("runtime"), content.get("backend"), _text(content.get("main"))
    # Before `stackConfigDir`, a string under `config` did the same.
    config_directory = _text(content.get("stackConfigDir")) or _text(content.get("config"))
    options = runtime.get("options") if isinstance(runtime, dict) else None
    options = options if isinstance(options, dict) else {}
    toolchain = _text(options.get("toolchain")) or _text(options.get("packagemanager"))
    virtualenv = _text(options.get("virtualenv")) or (_uv_environment(file) if toolchain == "uv" else "")
    return Project(
        scope=scope or content["name"],
        name=content["name"],
        file=file,
        runtime=_text(runtime.get("name") if isinstance(runtime, dict) else runtime),
        config_directory=_resolve_from(file, config_directory) if config_directory else file.parent,
        main=_resolve_from(file, main) if main else None,
        backend_url=_text(backend.get("url") if isinstance(backend, dict) else None) or None,
        toolchain=toolchain,
        virtualenv=_resolve_from(file, virtualenv) if virtualenv else None,
        names_virtualenv=bool(_text(options.get("virtualenv"))),
        has_packages=bool(content.get("packages")),
        local_packages=tuple(_resolve_from(file, path) for path in _local_packages(content)),
        tsconfig=_resolve_from(file, tsconfig) if (tsconfig := _text(options.get("tsconfig"))) else None,
    )


def _local_packages(content: dict[str, Any]) -> Iterator[str]:
    """Yield the relative paths that a project file gives under `packages` and `plugins`."""
    packages, plugins = content.get("packages"), content.get("plugins")
    for package in packages.values() if isinstance(packages, dict) else ():
        source = _text(package.get("source") if isinstance(package, dict) else package)
        yield from [source] if source.startswith(".") else []
    for listed in plugins.values() if isinstance(plugins, dict) else ():
        for plugin in listed if isinstance(listed, list) else ():
            path = _text(plugin.get("path")) if isinstance(plugin, dict) else ""
            yield from [path] if path and not os.path.isabs(path) else []


def program_folder(main: Path) -> Path:
    """Return the folder of a project's `main:`, which may name a file that is deleted or not built yet."""
    is_file = os.path.isfile(main) or (main.suffix in _PROGRAM_SUFFIXES and not os.path.isdir(main))
    return main.parent if is_file else main


def _uv_environment(file: Path) -> str:
    """Return uv's default environment, which Pulumi looks for beside the nearest lock file."""
    locked = (folder for folder in file.parents if (folder / "uv.lock").exists())
    return str(next(locked, file.parent) / ".venv")


def _text(value: Any) -> str:
    return value if isinstance(value, str) and not _INVALID_IN_PATH.search(value) else ""


def _resolve_from(file: Path, relative: str) -> Path:
    return Path(os.path.normpath(file.parent / relative))


def is_step_file(name: str) -> bool:
    return _STEP_FILE.fullmatch(name) is not None


def stack_files(directory: Path) -> list[tuple[str, str]]:
    """List the name and extension of each stack file in a folder, git-ignored ones too."""
    try:
        names = sorted(each.name for each in os.scandir(directory) if not each.is_dir(follow_symlinks=False))
    except (FileNotFoundError, NotADirectoryError):
        return []
    except OSError as error:
        raise PipelineError(
            f"{directory} can't be read: {error.strerror}.", "Check its permissions."
        ) from None
    return [(found[1], found[2]) for found in map(_STEP_FILE.fullmatch, names) if found]


def suggest_scopes_dir(root: Path) -> str | None:
    """Return the deepest folder that holds every project of the repository."""
    folders = [file.parent for file in find_project_files(root, root)]
    with_stacks = [folder for folder in folders if stack_files(folder)] or folders
    return folder_around(root, with_stacks) if with_stacks else None


def folder_around(root: Path, folders: list[Path]) -> str:
    common = Path(os.path.commonpath(folders))
    if common != root and common in folders:
        common = common.parent
    return common.relative_to(root).as_posix()
