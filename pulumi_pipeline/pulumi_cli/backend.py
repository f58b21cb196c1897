"""Works out which backend a stack lives in, as Pulumi does."""

import json
import os
import pwd
import re
import tempfile
from functools import cache
from pathlib import Path
from subprocess import SubprocessError

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.redaction import without_url_credentials
from pulumi_pipeline.system.debug_log import ignoring, output_of

_PULUMI_CLOUD = "https://api.pulumi.com"
_SERVICE_SCHEMES = ("https://", "http://")
# The key that marks a credentials file as encrypted under the system's key store.
_ENCRYPTED = "$pulumiSecureStore"
_LOGIN_SECONDS = 120

CHOOSING_VARIABLES = ("PULUMI_BACKEND_URL", "PULUMI_CREDENTIALS_PATH", "PULUMI_HOME")


def setting(stack: Stack, variable: str) -> str:
    """Return an environment variable as the stack's Pulumi will see it."""
    return stack.env.get(variable, os.environ.get(variable, ""))


def pulumi_home(stack: Stack) -> str:
    return setting(stack, "PULUMI_HOME") or f"{_home()}/.pulumi"


def backend_url(stack: Stack) -> str:
    """Return the URL from the environment, else the project file, else the login, else nothing."""
    return (
        setting(stack, "PULUMI_BACKEND_URL")
        or stack.project.backend_url
        or _current_login(
            setting(stack, "PULUMI_CREDENTIALS_PATH") or pulumi_home(stack), setting(stack, "PATH")
        )
        or (_PULUMI_CLOUD if setting(stack, "PULUMI_ACCESS_TOKEN") else "")
    )


def backend_identity(stack: Stack) -> str:
    """Return the backend's URL without credentials, spelt the same way for all its stacks."""
    folder = backend_folder(stack)
    return f"file://{folder}" if folder else without_url_credentials(backend_url(stack)).rstrip("/")


def backend_folder(stack: Stack) -> Path | None:
    """Return the folder of a `file://` backend, and None for any other."""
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
    return backend_url(stack).startswith(_SERVICE_SCHEMES)


def is_legacy(stack: Stack) -> bool:
    """Tell whether the backend is a folder from before Pulumi kept stacks by project."""
    folder = backend_folder(stack)
    return folder is not None and _is_legacy_folder(folder)


def may_be_legacy(stack: Stack) -> bool:
    """Tell whether the backend may have the legacy layout. A bucket always may."""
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
    """Return the home folder from the user database, as Pulumi does. In a CI container, HOME is another."""
    try:
        return pwd.getpwuid(os.getuid()).pw_dir
    except KeyError:
        return os.path.expanduser("~")


@cache
def _current_login(folder: str, path: str) -> str:
    """Return the URL that `pulumi login` last stored in the folder, or nothing."""
    try:
        stored = json.loads(Path(folder, "credentials.json").read_bytes())
        return _login_by_cli(folder, path) if _ENCRYPTED in stored else str(stored.get("current") or "")
    except (OSError, ValueError, AttributeError, TypeError):
        return ""


def _login_by_cli(folder: str, path: str) -> str:
    """Ask Pulumi for the current login, since only it can open credentials that it has encrypted."""
    chosen = {"PULUMI_CREDENTIALS_PATH": folder, "PULUMI_BACKEND_URL": "", "PULUMI_SKIP_UPDATE_CHECK": "true"}
    command = ["pulumi", "about", "--json", "--non-interactive"]
    # In an empty folder, so that no project file chooses the backend.
    with (
        tempfile.TemporaryDirectory() as empty,
        ignoring(SubprocessError, doing="asking Pulumi for its login"),
    ):
        answer = output_of(command, Path(empty), _LOGIN_SECONDS, {**os.environ, **chosen, "PATH": path})
        backend = json.loads(answer).get("backend") or {}
        # For Pulumi Cloud, `url` is the console's and `name` is the API's.
        name = _PULUMI_CLOUD if backend.get("name") == "pulumi.com" else backend.get("name", "")
        return str(name if name.startswith(_SERVICE_SCHEMES) else backend.get("url", ""))
    return ""
