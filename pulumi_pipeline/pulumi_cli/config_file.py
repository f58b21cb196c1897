"""Chooses the file that Pulumi reads a stack's config from.

Pulumi writes a key into a stack file that lacks one, even in a preview, so it gets a copy. But
`--config-file` would replace config that Pulumi Cloud keeps, so there a copy is given only where Pulumi would
write.
"""

import json
from pathlib import Path

from pulumi_pipeline.model.errors import StepFailed, attempt
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.backend import is_cloud
from pulumi_pipeline.pulumi_cli.cli import NoSuchStack
from pulumi_pipeline.pulumi_cli.names import full_name
from pulumi_pipeline.pulumi_cli.state.export import export
from pulumi_pipeline.pulumi_cli.stub_project import ask_in_stub_project
from pulumi_pipeline.sandboxes.copied_config import encrypt_for_copy
from pulumi_pipeline.system.yaml_loader import load_yaml

KEY_FIELDS = ("encryptionsalt", "encryptedkey", "secretsprovider")
# The service's own key, a passphrase's, and another provider's.
_WHOLE_KEYS: tuple[set[str], ...] = (set(), {"encryptionsalt"}, {"encryptedkey", "secretsprovider"})


def config_file_for(stack: Stack, folder: Path) -> Path | None:
    """Copy the stack's file into `folder`, and return it for `--config-file`, or None for no such flag."""
    copy = copy_stack_file(stack, folder)
    if stack.sandbox:
        encrypt_for_copy(stack, copy)
    if stack.sandbox or not is_cloud(stack):
        return copy
    key = _key_fields(copy)
    is_left_alone = not key if stack.is_without_file else key in _WHOLE_KEYS
    return None if is_left_alone or service_keeps_config(stack) else copy


def copy_stack_file(stack: Stack, folder: Path) -> Path:
    """Copy the stack's file into `folder`. A stack with no file gets one that has only its state's key."""
    copy = folder / f"Pulumi.{stack.name}{stack.file.suffix}"
    if stack.is_without_file:
        # Given an empty file, Pulumi would put the state's secrets under the backend's default provider.
        if not copy.exists():
            deployment = export(stack)
            copy.write_text(json.dumps(deployment.key if deployment else {}))
        return copy
    try:
        copy.write_bytes(stack.file.read_bytes())
    except OSError as error:
        raise StepFailed(f"{stack.file} can't be read: {error.strerror}.") from None
    return copy


def service_keeps_config(stack: Stack) -> bool:
    """Tell whether Pulumi Cloud keeps the stack's config, in place of a stack file.

    No command says so outright. `config refresh` refuses such a stack, and otherwise writes only in the stub.
    """
    try:
        ask_in_stub_project(stack, "config", "refresh", f"--stack={full_name(stack)}")
    except StepFailed as error:
        if "stacks with remote config" in error.message:
            return True
        if not isinstance(error, NoSuchStack) and "no previous deployment" not in error.message:
            raise
    return False


def _key_fields(file: Path) -> set[str]:
    # Pulumi will say what is wrong with a file that can't be parsed.
    content = attempt(lambda: load_yaml(file.read_bytes(), file.name))
    return {name for name in KEY_FIELDS if isinstance(content, dict) and content.get(name)}
