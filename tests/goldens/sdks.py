"""Pulumi's Node.js and Go SDKs, from npm and the Go module proxy. They are installed once on a machine."""

import fcntl
import shutil
import subprocess
from functools import cache
from pathlib import Path

from platformdirs import user_cache_path

PROGRAMS = Path(__file__).with_name("programs")
NODE_PACKAGES = ("@pulumi/pulumi@3.228.0", "typescript@5.9.3", "@types/node@22.13.14")
GO_SDK = "v3.225.0"

_TOOLS = user_cache_path("pulumi-pipeline-tools")


def _run(folder, *command):
    assert shutil.which(command[0]), f"These tests need {command[0]} on PATH; `inv test` fetches it."
    done = subprocess.run(command, cwd=folder, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr


def _locked(name):
    _TOOLS.mkdir(parents=True, exist_ok=True)
    lock = (_TOOLS / f"{name}.lock").open("w")
    fcntl.flock(lock, fcntl.LOCK_EX)
    return lock


@cache
def node_modules() -> Path:
    folder = _TOOLS / "-".join(["node-sdk", *(each.rpartition("@")[2] for each in NODE_PACKAGES)])
    with _locked(folder.name):
        if not (folder / "complete").exists():
            folder.mkdir(exist_ok=True)
            (folder / "package.json").write_text("{}")
            _run(folder, "npm", "install", "--no-audit", "--no-fund", "--ignore-scripts", *NODE_PACKAGES)
            (folder / "complete").touch()
    return folder / "node_modules"


@cache
def go_module() -> Path:
    """A folder with go.mod and go.sum. Go keeps the SDK in its own caches, which may have been emptied."""
    folder = _TOOLS / f"go-sdk-{GO_SDK}"
    with _locked(folder.name):
        shutil.copytree(PROGRAMS / "go", folder, dirs_exist_ok=True)
        if not (folder / "go.sum").exists():
            # With no `go` line, Go fetches the go.mod of every version of every dependency: thousands.
            (folder / "go.mod").write_text(
                f"module app\n\ngo 1.21\n\nrequire github.com/pulumi/pulumi/sdk/v3 {GO_SDK}\n"
            )
            _run(folder, "go", "mod", "tidy")
        # Under the lock, so that two workers don't both compile it.
        _run(folder, "go", "build", "-trimpath", "github.com/pulumi/pulumi/sdk/v3/go/pulumi/config")
    return folder
