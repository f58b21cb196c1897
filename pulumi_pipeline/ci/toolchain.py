"""Finds what a CI job must install for this repository, and at which versions."""

import json
import re
import shutil
import subprocess
import sys
from collections.abc import Iterable
from importlib import metadata
from pathlib import Path
from urllib.parse import urlsplit
from urllib.request import url2pathname

from msgspec import Struct

from pulumi_pipeline.model.layout import Project
from pulumi_pipeline.pulumi_cli.cli import find_pulumi, version_of
from pulumi_pipeline.repository.commits import resolve
from pulumi_pipeline.repository.git import Git
from pulumi_pipeline.repository.remote import remote_url
from pulumi_pipeline.system.debug_log import ignoring, output_of
from pulumi_pipeline.workspace.discovery.estate import Estate

UNKNOWN_SOURCE = " @ git+<the git URL of pulumi-pipeline>@<a tag or commit>"

_VERSION = r"[0-9]+(?:\.[0-9]+){0,2}"
_OLDEST_PYTHON = (3, 11)
# For each runtime: the files that may pin it, the pin in them, its command, and a version to end with.
_RUNTIMES = {
    "nodejs": ((".nvmrc", ".node-version"), rf"\Av?({_VERSION})\s*\Z", ("node", "--version"), "24"),
    "go": (("go.mod",), rf"(?m)^go ({_VERSION})", ("go", "version"), "1.25"),
    "dotnet": (("*.csproj", "*.fsproj", "*.vbproj"), rf">net({_VERSION})<", ("dotnet", "--version"), "8.0"),
    "java": ((".java-version",), rf"\A({_VERSION})", ("java", "--version"), "21"),
}
_LOCK_FILES = {
    "pnpm-lock.yaml": "pnpm",
    "yarn.lock": "yarn",
    "bun.lock": "bun",
    "bun.lockb": "bun",
    "uv.lock": "uv",
    "poetry.lock": "poetry",
}


class Toolchain(Struct, frozen=True):
    pulumi: str
    python: str
    # The version of each other runtime that a project has.
    runtimes: dict[str, str]
    package_managers: frozenset[str]
    # What follows this package's name in a pip requirement.
    source: str
    has_requirements: bool
    has_passphrase: bool


def find_toolchain(estate: Estate) -> Toolchain:
    projects = [estate.projects[scope] for scope in estate.scopes_in_use() if scope in estate.projects]
    runtimes = {}
    for runtime, (files, pin, command, usual) in _RUNTIMES.items():
        if using := [project for project in projects if project.runtime == runtime]:
            pinned = _newest(_pins(_folders(estate, using), files, pin))
            runtimes[runtime] = pinned or _installed(command, estate.root) or usual
    folders = _folders(estate, projects)
    locked = {name for file, name in _LOCK_FILES.items() if any((each / file).exists() for each in folders)}
    named = {name for project in projects for name in (project.toolchain, project.runtime)}
    pythons = _pins(folders, [".python-version"], r"\A(3\.[0-9]+)")
    return Toolchain(
        pulumi=re.findall(_VERSION, version_of(find_pulumi()))[0],
        python=_newest(each for each in pythons if _numbers(each) >= _OLDEST_PYTHON)
        or "{}.{}".format(*sys.version_info),
        runtimes=runtimes,
        package_managers=frozenset(locked | (named & set(_LOCK_FILES.values()))),
        source=our_source(),
        has_requirements=(estate.root / "requirements.txt").is_file(),
        has_passphrase=any(
            stack.file.is_file() and b"encryptionsalt" in stack.file.read_bytes()
            for stack in estate.stacks.values()
        ),
    )


def _folders(estate: Estate, projects: Iterable[Project]) -> set[Path]:
    """The projects' folders, and those around them up to the repository's root."""
    around = (folder for project in projects for folder in project.file.parents)
    return {folder for folder in around if folder.is_relative_to(estate.root)}


def _pins(folders: Iterable[Path], globs: Iterable[str], pattern: str) -> list[str]:
    files = (file for folder in folders for glob in globs for file in folder.glob(glob) if file.is_file())
    return [pin for file in files for pin in re.findall(pattern, file.read_text("utf-8-sig", "replace"))]


def _numbers(version: str) -> tuple[int, ...]:
    return tuple(map(int, version.split(".")))


def _newest(versions: Iterable[str]) -> str:
    return max(versions, key=_numbers, default="")


def _installed(command: tuple[str, ...], folder: Path) -> str:
    if shutil.which(command[0]):
        with ignoring(OSError, subprocess.SubprocessError, doing=f"asking {command[0]} for its version"):
            return "".join(re.findall(_VERSION, output_of(command, folder, 30).decode(errors="replace"))[:1])
    return ""


def our_source() -> str:
    """Say where pip finds the very version that is running: an index, a git URL, or a clone's origin."""
    distribution = metadata.distribution("pulumi-pipeline")
    origin = json.loads(distribution.read_text("direct_url.json") or "{}")
    if not origin:
        return f"=={distribution.version}"
    url, commit = origin["url"], origin.get("vcs_info", {}).get("commit_id")
    if url.startswith("file:") and ((clone := Path(url2pathname(urlsplit(url).path))) / ".git").exists():
        git = Git(clone)
        url, commit = remote_url(git) or "", commit or resolve(git, "HEAD")
    return git_source(url, commit)


def git_source(url: str, commit: str | None) -> str:
    """Give the address for HTTPS, since a job has no SSH key, and without any credential."""
    over_ssh = re.fullmatch(r"(?:ssh://)?[\w.-]+@([\w.-]+)(?::[0-9]+/|[:/])([\w./~-]+)", url)
    over_https = re.fullmatch(r"https://(?:[^/]*@)?([\w.:-]+)/([\w./~-]+)", url)
    found = over_ssh or over_https
    return f" @ git+https://{found[1]}/{found[2]}@{commit}" if found and commit else UNKNOWN_SOURCE
