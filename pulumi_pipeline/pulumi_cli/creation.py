"""Creates and removes stacks: in the real backend, or in a scratch one for a preview."""

import os
from pathlib import Path

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError, StepFailed, attempt
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.backend import is_cloud
from pulumi_pipeline.pulumi_cli.cli import ask
from pulumi_pipeline.pulumi_cli.config_file import copy_stack_file
from pulumi_pipeline.pulumi_cli.environments import with_environments
from pulumi_pipeline.pulumi_cli.names import full_name
from pulumi_pipeline.pulumi_cli.stub_project import ask_in_stub_project, write_stub_project
from pulumi_pipeline.sandboxes.copied_config import encrypt_for_scratch
from pulumi_pipeline.sandboxes.copies import create_copy


class ScratchStack(Struct, frozen=True):
    """An empty stack in a backend of its own, which runs the real project's program."""

    stack: Stack
    config_file: Path
    # Why it lacks what its ESC environments would give it.
    problem: str = ""


def create_stack(stack: Stack, secrets_provider: str | None, cwd: Path | None = None) -> None:
    # Left to itself, `stack init` would replace the file's secrets provider with the backend's default.
    flags = [f"--secrets-provider={secrets_provider}"] if secrets_provider else []
    arguments = ("stack", "init", f"--stack={full_name(stack)}", "--no-select", *flags)
    try:
        if cwd is None and stack.sandbox:
            create_copy(stack, flags)
        elif cwd is None and stack.is_without_file:
            ask_in_stub_project(stack, *arguments)
        else:
            ask(stack, *arguments, cwd=cwd)
    except StepFailed as error:
        if is_cloud(stack) and "already exists" in error.message:
            raise StepFailed(
                f"{full_name(stack)} seemed new, but Pulumi Cloud says that it already exists.",
                "Unless someone has just created it, you may not see it. Ask for access to it.",
            ) from None
        raise


def create_scratch_stack(stack: Stack, secrets_provider: str | None, folder: Path) -> ScratchStack:
    """Create an empty stack of the same name and config, in a new backend under `folder`."""
    backend = folder / "backend"
    backend.mkdir(parents=True)
    env = {**stack.env, "PULUMI_BACKEND_URL": f"file://{backend}"}
    if is_cloud(stack) and secrets_provider is None:
        # The service would hold the key. This one ends with the run, and so do the secrets under it.
        env["PULUMI_CONFIG_PASSPHRASE"] = os.urandom(16).hex()
    scratch = replace(stack, env=env, organization=None)
    write_stub_project(stack, folder)
    config_file = copy_stack_file(scratch, folder)
    create_stack(scratch, secrets_provider, cwd=folder)
    if not is_cloud(stack):
        return ScratchStack(scratch, config_file)
    encrypt_for_scratch(stack, scratch, config_file)
    opened = attempt(lambda: with_environments(stack, scratch, config_file))
    if isinstance(opened, PipelineError):
        return ScratchStack(scratch, config_file, opened.message)
    return ScratchStack(opened, config_file)


def remove_stack(stack: Stack) -> None:
    """Remove an empty stack and keep its file. Pulumi refuses one that still has resources."""
    ask_in_stub_project(stack, "stack", "rm", f"--stack={full_name(stack)}", "--yes")
