"""Learns the secrets that a stack's program is given, so that they are masked wherever it puts them.

Nothing here fails a step: what can't be decrypted here, the operation can't decrypt either.
"""

import json
import re
import threading
from collections import defaultdict
from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from pulumi_pipeline.model.errors import attempt
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.values import Values, has_secret, remember_secrets
from pulumi_pipeline.pulumi_cli.backend import backend_identity, is_cloud
from pulumi_pipeline.pulumi_cli.cli import ask
from pulumi_pipeline.pulumi_cli.names import full_name
from pulumi_pipeline.pulumi_cli.state.export import properties, read_outputs, resources_of, was_revealed
from pulumi_pipeline.system.yaml_loader import load_yaml

_SECURE = re.compile(rb"\bsecure[\"']?\s*:")
_ENVIRONMENT = re.compile(rb'^environment\s*:|"environment"\s*:', re.MULTILINE)

_learnt: set[tuple[object, ...]] = set()
_learning: dict[tuple[object, ...], threading.Lock] = defaultdict(threading.Lock)


def learn_config(stack: Stack, config_file: Path | None) -> None:
    """Pulumi masks these only whole, and not in a resource's name. None is the file that Pulumi finds."""
    file = config_file or stack.file
    content = file.read_bytes() if file.is_file() else b""
    may_be_in_service = is_cloud(stack) and (stack.is_without_file or _ENVIRONMENT.search(content))
    if _SECURE.search(content) or may_be_in_service:
        key = "config", stack.id, backend_identity(stack), content
        _once(key, lambda: _read_config(stack, config_file, content))


def _read_config(stack: Stack, config_file: Path | None, content: bytes) -> None:
    flags = [f"--config-file={config_file}"] if config_file else []
    answer = ask(stack, "config", "--json", "--show-secrets", f"--stack={full_name(stack)}", *flags)
    for entry in json.loads(answer).values():
        if entry.get("secret") and "objectValue" in entry:
            # One secret in it makes the whole object one, though the file shows the rest.
            remember_secrets(entry["objectValue"], but=load_yaml(content, stack.file.name))
        elif entry.get("secret"):
            remember_secrets(entry.get("value"))


def learn_outputs(stack: Stack, reads: Mapping[str, Values | None]) -> None:
    """Those of the stacks that this one reads, by name. None stands for outputs that are sealed whole."""
    for name, outputs in reads.items():
        if (outputs is None or has_secret(dict(outputs))) and not was_revealed(stack, name):
            whose = "" if "/" in name else stack.project.name
            _once(("outputs", backend_identity(stack), whose, name), partial(read_outputs, stack, name))


def learn_state(stack: Stack) -> None:
    """All in its own state, any of which a provider's error may quote."""
    resources = attempt(lambda: resources_of(stack, reveal=True))
    for resource in resources if isinstance(resources, list) else ():
        properties(resource.inputs)
        properties(resource.outputs)


def _once(key: tuple[object, ...], learn: Callable[[], object]) -> None:
    """A second step that needs the same waits, since it must print nothing before they are known."""
    with _learning[key]:
        if key not in _learnt:
            attempt(learn)
            _learnt.add(key)
