"""Creates and removes stacks: in the real backend, or in a scratch one for a preview."""

import json
import tempfile
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.stacks.backend import backend_folder, backend_url, is_cloud
from pulumi_pipeline.stacks.cli import ask
from pulumi_pipeline.stacks.operations import copy_stack_file


class ScratchStack(Struct, frozen=True):
    """An empty stack in a backend of its own, which runs the real project's program."""

    stack: Stack
    config_file: Path


def create_stack(stack: Stack, secrets_provider: str | None, cwd: Path | None = None) -> None:
    # Left to itself, `stack init` would replace the file's secrets provider with the backend's default.
    flags = [f"--secrets-provider={secrets_provider}"] if secrets_provider else []
    arguments = ("stack", "init", f"--stack={stack.qualified_name}", "--no-select", *flags)
    if cwd is None and stack.is_without_file:
        with tempfile.TemporaryDirectory() as folder:
            _ask_in_double(stack, Path(folder), *arguments)
    else:
        ask(stack, *arguments, cwd=cwd)


def create_scratch_stack(stack: Stack, secrets_provider: str | None, folder: Path) -> ScratchStack:
    backend = folder / "backend"
    backend.mkdir(parents=True)
    env = {**stack.env, "PULUMI_BACKEND_URL": f"file://{backend}"}
    if is_cloud(stack) and secrets_provider is None:
        # The service would hold the key. Here nothing is ever stored, so any passphrase does.
        env["PULUMI_CONFIG_PASSPHRASE"] = folder.name
    scratch = replace(stack, env=env, organization=None)
    _write_double(stack, folder)
    config_file = copy_stack_file(scratch, folder)
    create_stack(scratch, secrets_provider, cwd=folder)
    return ScratchStack(scratch, config_file)


def remove_stack(stack: Stack, folder: Path) -> None:
    """Remove an empty stack and keep its file. Pulumi refuses one that still has resources."""
    folder.mkdir(parents=True)
    _ask_in_double(stack, folder, "stack", "rm", f"--stack={stack.qualified_name}", "--yes")


def _ask_in_double(stack: Stack, folder: Path, *arguments: str) -> None:
    _write_double(stack, folder)
    backend = backend_folder(stack)
    env = {"PULUMI_BACKEND_URL": f"file://{backend}" if backend else backend_url(stack)}
    ask(stack, *arguments, cwd=folder, env=env)


def _write_double(stack: Stack, folder: Path) -> None:
    """A project of the same name. Beside the real one, Pulumi would change files and the selected stack."""
    project = {"name": stack.project.name, "runtime": stack.project.runtime}
    (folder / stack.project.file.name).write_text(json.dumps(project))


def default_organization(stack: Stack) -> str | None:
    """The organization that a new stack would be in, where that isn't the self-managed backends' own."""
    if stack.organization or not is_cloud(stack):
        return stack.organization
    said = ask(stack, "org", "get-default").decode().split()
    return said[0] if len(said) == 1 else ask(stack, "whoami").decode().strip()
