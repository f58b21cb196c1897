"""Learns a stack's secrets from its backend, so that they are masked wherever they turn up.

Nothing here fails a step: what can't be decrypted here, the operation can't decrypt either.
"""

import json
import re
import tempfile
import threading
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping
from functools import partial
from pathlib import Path
from typing import Any

import msgspec

from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.property_paths import child
from pulumi_pipeline.model.values import (
    Secret,
    Values,
    from_wire,
    has_secret,
    may_hold_secret,
    remember_resource_secrets,
    remember_secrets,
)
from pulumi_pipeline.pulumi_cli.backend import backend_identity, is_cloud
from pulumi_pipeline.pulumi_cli.cli import ask, check_backend_has
from pulumi_pipeline.pulumi_cli.config_file import config_file_for, copy_stack_file
from pulumi_pipeline.pulumi_cli.names import full_name
from pulumi_pipeline.pulumi_cli.state.export import Resource, read_outputs, resources_of, was_revealed
from pulumi_pipeline.pulumi_cli.stub_project import stub_project_of
from pulumi_pipeline.system.yaml_loader import load_yaml

_SECURE = re.compile(rb"\bsecure[\"']?\s*:")
_ENVIRONMENT = re.compile(rb'^environment\s*:|"environment"\s*:', re.MULTILINE)

_learnt: dict[tuple[object, ...], PipelineError | None] = {}
_learning: dict[tuple[object, ...], threading.Lock] = defaultdict(threading.Lock)


def learn_config(stack: Stack, config_file: Path | None) -> PipelineError | None:
    """Learn the stack's secret config, or return why it can't be read. With no file, Pulumi finds its own.

    Pulumi masks these values only where they are whole, and not in a resource's name.
    """
    content = _content_of(config_file or stack.file)
    may_be_in_service = is_cloud(stack) and (stack.is_without_file or _ENVIRONMENT.search(content))
    if not (_SECURE.search(content) or may_be_in_service):
        return None
    key = "config", stack.id, backend_identity(stack), content
    return _once(key, lambda: _read_config(stack, config_file, content))


def learn_producer_config(producer: Stack) -> None:
    """Learn the secret config of a stack that is read, since its program may export that as plain text."""
    content = _content_of(producer.file)
    key = "config", producer.id, backend_identity(producer), content
    if _SECURE.search(content) and key not in _learnt:
        with tempfile.TemporaryDirectory() as folder:
            # Opening its ESC environments could issue credentials that this run has no use for.
            _once(
                (*key, "file alone"),
                lambda: _read_config(
                    producer, copy_stack_file(producer, Path(folder)), content, "--open=false"
                ),
            )


def _content_of(file: Path) -> bytes:
    return file.read_bytes() if file.is_file() else b""


def _read_config(stack: Stack, config_file: Path | None, content: bytes, *flags: str) -> None:
    flags += (f"--config-file={config_file}",) if config_file else ()
    answer = ask(stack, "config", "--json", "--show-secrets", f"--stack={full_name(stack)}", *flags)
    for entry in json.loads(answer).values():
        if entry.get("secret") and "objectValue" in entry:
            # One secret in it makes the whole object one, though the file shows the rest.
            remember_secrets(entry["objectValue"], but=load_yaml(content, stack.file.name))
        elif entry.get("secret"):
            remember_secrets(entry.get("value"))


def learn_applied_config(stack: Stack) -> None:
    """Learn the secret config of the stack's last update. It is still live if the file has changed since."""
    _once(("applied config", full_name(stack), stack.id, backend_identity(stack)), partial(_read_last, stack))


def _read_last(stack: Stack) -> None:
    check_backend_has(stack)
    flags = "--json", "--show-secrets", "--page-size=1", f"--stack={full_name(stack)}"
    # Pulumi takes the key from the stack's file, and writes one there if it has none. So it gets a copy.
    with stub_project_of(stack) as stub:
        config_file_for(stack, stub.folder)
        updates = json.loads(stub.ask("stack", "history", *flags))
    for update in updates or ():
        for key, entry in (update.get("config") or {}).items():
            if entry.get("secret") and "objectValue" in entry:
                written = child(load_yaml(_content_of(stack.file), stack.file.name), "config")
                form = child(written, key) or child(written, key.removeprefix(f"{stack.project.name}:"))
                remember_secrets(list(_secure_parts(entry["objectValue"], form)))
            elif entry.get("secret"):
                remember_secrets(entry.get("value"))


def _secure_parts(value: Any, written: Any) -> Iterator[Any]:
    """Yield the parts of a config object at the places where the stack file has a `secure` value."""
    if isinstance(written, dict) and written.keys() == {"secure"}:
        yield value
    elif isinstance(value, dict | list):
        for key, item in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _secure_parts(item, child(written, key))


def learn_outputs(stack: Stack, reads: Mapping[str, Values | None]) -> None:
    """Learn the secret outputs of the stacks that this one reads. None stands for outputs sealed whole."""
    for name, outputs in reads.items():
        if (outputs is None or has_secret(dict(outputs))) and not was_revealed(stack, name):
            whose = "" if "/" in name else stack.project.name
            _once(("outputs", backend_identity(stack), whose, name), partial(read_outputs, stack, name))


def learn_deployed(stack: Stack, resources: list[Resource]) -> PipelineError | None:
    """Learn the secrets that these resources of the stack's state may hold in the clear, with no program run.

    Return why they can't be read, if they can't.
    """
    with tempfile.TemporaryDirectory() as folder:
        problem = attempt(lambda: learn_config(stack, config_file_for(stack, Path(folder))))
    learn_applied_config(stack)
    revealed = (
        attempt(lambda: resources_of(stack, reveal=True)) if any(map(_may_have_secret, resources)) else []
    )
    if isinstance(revealed, PipelineError):
        return revealed
    learn_resources(revealed)
    return problem


def learn_state(stack: Stack) -> dict[str, Values]:
    """Learn every secret in the stack's state, and return the properties of the resources that hold one."""
    resources = attempt(lambda: resources_of(stack, reveal=True))
    return learn_resources(resources) if isinstance(resources, list) else {}


def learn_resources(revealed: list[Resource]) -> dict[str, Values]:
    """Learn the secrets of a state that was read with them. Return the properties that hold one, by URN."""
    found: dict[str, Values] = {}
    for resource in filter(_may_have_secret, revealed):
        inputs, outputs = (
            from_wire(msgspec.json.decode(raw), Secret) or {} for raw in (resource.inputs, resource.outputs)
        )
        remember_resource_secrets(inputs, outputs)
        found[resource.urn] = {
            name: value for name, value in (*outputs.items(), *inputs.items()) if has_secret(value)
        }
    return found


def _may_have_secret(resource: Resource) -> bool:
    return may_hold_secret(bytes(resource.inputs)) or may_hold_secret(bytes(resource.outputs))


def _once(key: tuple[object, ...], learn: Callable[[], object]) -> PipelineError | None:
    """Call `learn` once for the key, and return its error.

    A second step that needs the same secrets waits, since it must print nothing before they are known.
    """
    with _learning[key]:
        if key not in _learnt:
            answer = attempt(learn)
            _learnt[key] = answer if isinstance(answer, PipelineError) else None
        return _learnt[key]
