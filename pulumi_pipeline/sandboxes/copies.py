"""Creates a sandbox's copy of a stack, reads its record, and readies it to be destroyed."""

from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.sandbox import Record, read_record
from pulumi_pipeline.pulumi_cli.names import full_name
from pulumi_pipeline.pulumi_cli.state.history import History
from pulumi_pipeline.pulumi_cli.stub_project import stub_project_of


def create_copy(stack: Stack, flags: Sequence[str]) -> None:
    """Create a copy's empty stack, and store its record at once with a refresh.

    The record can't wait for the `up`, since a self-managed backend keeps no message of an `up` that is
    killed.
    """
    assert stack.sandbox
    name = f"--stack={full_name(stack)}"
    with stub_project_of(stack) as stub:
        stub.ask("stack", "init", name, "--no-select", *flags)
        stub.ask("refresh", name, "--yes", "--skip-preview", f"--message={stack.sandbox.record.stamp()}")


def record_of(history: History, name: str) -> Record | None:
    """Return the newest sandbox record in a stack's history, or None if the stack is no copy.

    Updates by bare Pulumi are passed over. A deploy of ours with no record has made it a real stack.
    """
    for update in history:
        if (record := read_record(update.message, name)) or update.digests:
            return record
    return None


def with_last_config(stack: Stack, folder: Path) -> Stack:
    """Return the copy with the config of its last update, which is written to a file in `folder`.

    This is for a copy whose base has no stack file here.
    """
    assert stack.sandbox
    project = replace(stack.project, config_directory=folder)
    stack = replace(stack, project=project, sandbox=replace(stack.sandbox, config_of=stack.name))
    with stub_project_of(stack) as stub:
        try:
            stub.ask("config", "refresh", f"--stack={full_name(stack)}")
        except StepFailed as error:
            if "no previous deployment" not in error.message:
                raise
        if stub.file_of(stack).exists():
            folder.mkdir(parents=True, exist_ok=True)
            stack.file.write_bytes(stub.file_of(stack).read_bytes())
    return stack


def unprotect(stack: Stack) -> None:
    with stub_project_of(stack) as stub:
        stub.ask("state", "unprotect", "--all", "--yes", f"--stack={full_name(stack)}")
