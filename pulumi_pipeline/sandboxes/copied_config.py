"""Gives a sandbox's copy the config of its base.

A key in the base's file serves the copy too. But Pulumi Cloud keeps one key for each stack, so there each
ciphertext is exchanged for one of the copy's. The rest of the file stays as it is, byte for byte.
"""

import json
import tempfile
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import yaml
from msgspec.structs import replace

from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.redaction import remember_secret
from pulumi_pipeline.pulumi_cli.backend import backend_identity, is_cloud
from pulumi_pipeline.pulumi_cli.cli import NoSuchStack, ask
from pulumi_pipeline.pulumi_cli.names import full_name
from pulumi_pipeline.pulumi_cli.stub_project import StubProject, stub_project_of
from pulumi_pipeline.system.yaml_loader import load_yaml

# By backend and copy, its ciphertext for each of the base's.
_exchanged: dict[tuple[str, str], dict[str, str]] = {}


def encrypt_for_copy(stack: Stack, file: Path) -> None:
    """Rewrite `file`, a copy of the base's stack file, so that the sandbox's copy can decrypt its secrets."""
    known = _exchanged.setdefault((backend_identity(stack), full_name(stack)), {})
    secrets = _service_secrets(stack)
    if missing := [each for each in secrets if each not in known]:
        with stub_project_of(stack) as stub:
            base = _flat_base(stack, stub, missing)
            try:
                stub.ask("config", "cp", f"--stack={full_name(base)}", f"--dest={full_name(stack)}")
            except NoSuchStack:
                return  # The operation will say so.
            known |= _paired(missing, stub.file_of(stack))
    _exchange(file, {each: known[each] for each in secrets})


def encrypt_for_scratch(stack: Stack, scratch: Stack, file: Path) -> None:
    """Rewrite `file` so that `scratch`, the copy's stand-in in a scratch backend, can decrypt its secrets.

    The scratch stack's key must be in `file` already.
    """
    secrets = _service_secrets(stack)
    if not secrets:
        return
    with stub_project_of(stack) as stub:
        base = _flat_base(stack, stub, secrets)
        values = json.loads(stub.ask("config", "--json", "--show-secrets", f"--stack={full_name(base)}"))
    with tempfile.TemporaryDirectory() as folder:
        flat = Path(folder, "secrets.yaml")
        flat.write_text(yaml.safe_dump({"encryptionsalt": _load(file)["encryptionsalt"]}))
        for number in range(len(secrets)):
            remember_secret(value := values[_key(number)]["value"])
            arguments = ("config", "set", "--secret", _key(number), f"--stack={scratch.name}")
            ask(scratch, *arguments, f"--config-file={flat}", cwd=file.parent, given=f"{value}\n".encode())
        _exchange(file, _paired(secrets, flat))


def _service_secrets(stack: Stack) -> list[str]:
    """Return the ciphertexts in the base's stack file that only Pulumi Cloud can decrypt."""
    if (
        not (stack.sandbox and is_cloud(stack))
        or stack.sandbox.config_of == stack.name
        or stack.is_without_file
    ):
        return []
    content = _load(stack.file)
    has_key = content.get("encryptionsalt") or content.get("encryptedkey")
    return [] if has_key else sorted(set(_ciphertexts(content.get("config"))))


def _ciphertexts(value: Any) -> Iterator[str]:
    if isinstance(value, dict) and value.keys() == {"secure"} and isinstance(value["secure"], str):
        yield value["secure"]
    elif isinstance(value, dict | list):
        for item in value.values() if isinstance(value, dict) else value:
            yield from _ciphertexts(item)


def _flat_base(stack: Stack, stub: StubProject, secrets: Sequence[str]) -> Stack:
    """Write a stack file in the stub with only these secrets, and return the base that it belongs to."""
    assert stack.sandbox
    base = replace(stack, name=stack.sandbox.config_of, sandbox=None)
    config = {_key(number): {"secure": secret} for number, secret in enumerate(secrets)}
    stub.file_of(base).write_text(json.dumps({"config": config}))
    try:
        stub.ask("stack", "history", "--page-size=1", f"--stack={full_name(base)}")
    except NoSuchStack:
        raise StepFailed(
            f"The secrets in {stack.file.name} are under the key of {full_name(base)}, which you can't see.",
            "Check your login, and your access to that stack.",
        ) from None
    return base


def _key(number: int) -> str:
    return f"secret:n{number}"


def _paired(secrets: Sequence[str], file: Path) -> dict[str, str]:
    """Map each of the base's ciphertexts to the one that `file` has under the same number."""
    config = _load(file)["config"]
    return {secret: config[_key(number)]["secure"] for number, secret in enumerate(secrets)}


def _exchange(file: Path, ciphertexts: Mapping[str, str]) -> None:
    """Replace each old ciphertext in the file with its new one, and change no other byte."""
    content = file.read_bytes()
    for old, new in ciphertexts.items():
        content = content.replace(old.encode(), new.encode())
    file.write_bytes(content)


def _load(file: Path) -> dict[str, Any]:
    return load_yaml(file.read_bytes(), file.name) or {}
