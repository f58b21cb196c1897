"""Which backend a stack lives in, worked out as Pulumi does."""

import json
import os
import pwd
import re
from functools import cache
from pathlib import Path

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.redaction import redact

_PULUMI_CLOUD = "https://api.pulumi.com"

CHOOSING_VARIABLES = ("PULUMI_BACKEND_URL", "PULUMI_CREDENTIALS_PATH", "PULUMI_HOME")


def setting(stack: Stack, variable: str) -> str:
    """An environment variable, as the stack's Pulumi will see it."""
    return stack.env.get(variable, os.environ.get(variable, ""))


def pulumi_home(stack: Stack) -> str:
    return setting(stack, "PULUMI_HOME") or f"{_home()}/.pulumi"


def backend_url(stack: Stack) -> str:
    """The environment, else the project file, else the login. Empty when there is none."""
    return (
        setting(stack, "PULUMI_BACKEND_URL")
        or stack.project.backend_url
        or _current_login(setting(stack, "PULUMI_CREDENTIALS_PATH") or pulumi_home(stack))
        or (_PULUMI_CLOUD if setting(stack, "PULUMI_ACCESS_TOKEN") else "")
    )


def backend_identity(stack: Stack) -> str:
    """Equal for two stacks of one backend, however each spells a folder. Free of credentials."""
    folder = backend_folder(stack)
    return f"file://{folder}" if folder else redact(backend_url(stack)).rstrip("/")


def backend_folder(stack: Stack) -> Path | None:
    """The folder of a `file://` backend."""
    return _folder_at(backend_url(stack), stack.project.directory)


@cache
def _folder_at(url: str, directory: Path) -> Path | None:
    if not url.startswith("file://"):
        return None
    location = url.removeprefix("file://").partition("?")[0]
    if location.startswith("~"):
        location = f"{_home()}/{location[2:]}"
    return Path(os.path.normpath(directory / location))


def is_cloud(stack: Stack) -> bool:
    return backend_url(stack).startswith(("https://", "http://"))


def is_legacy(stack: Stack) -> bool:
    """Whether its backend is a folder from before stacks were kept by project."""
    folder = backend_folder(stack)
    return folder is not None and _is_legacy_folder(folder)


def may_be_legacy(stack: Stack) -> bool:
    """A bucket's layout can't be seen from here."""
    return is_legacy(stack) if backend_folder(stack) else not is_cloud(stack)


@cache
def _is_legacy_folder(folder: Path) -> bool:
    try:
        return (
            re.search(rb"^version: *0\b", (folder / ".pulumi/meta.yaml").read_bytes(), re.MULTILINE)
            is not None
        )
    except OSError:
        return any(folder.glob(".pulumi/stacks/*.json*"))


@cache
def _home() -> str:
    """Pulumi asks the user database, not HOME. In a CI container the two differ."""
    try:
        return pwd.getpwuid(os.getuid()).pw_dir
    except KeyError:
        return os.path.expanduser("~")


@cache
def _current_login(folder: str) -> str:
    try:
        return str(json.loads(Path(folder, "credentials.json").read_bytes()).get("current") or "")
    except (OSError, ValueError, AttributeError):
        return ""
