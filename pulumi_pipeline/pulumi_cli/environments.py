"""Gives a scratch stack the config and variables of ESC environments, which it can't open itself."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from msgspec.structs import replace

from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.redaction import remember_secret
from pulumi_pipeline.model.values import Secret, map_leaves, reveal
from pulumi_pipeline.pulumi_cli.cli import ask
from pulumi_pipeline.pulumi_cli.names import organization_of
from pulumi_pipeline.system.yaml_loader import compose_yaml

_Path = tuple[str | int, ...]


def with_environments(stack: Stack, scratch: Stack, config_file: Path) -> Stack:
    """Add the environments' config to the stack's file, and return the scratch stack with their variables.

    A key that the file sets itself wins.
    """
    # Nodes keep each value as it was written, which loading and dumping would not.
    root: Any = next(iter(compose_yaml(config_file.read_bytes(), stack.file.name).documents), None)
    listed = _child(root, "environment")
    if listed is None:
        return scratch
    opened: dict[str, Any] = {}
    for name in _imports(listed):
        opened = _merged(opened, _open(stack, name, config_file.parent))
    config = _child(root, "config")
    if not isinstance(config, yaml.MappingNode):
        config = _node({})
    root.value = [pair for pair in root.value if pair[0].value not in ("environment", "config")]
    root.value.append((_node("config"), config))
    for key, _ in config.value:
        key.value = _full_key(stack, key.value)
    values = {_full_key(stack, key): value for key, value in (opened.get("pulumiConfig") or {}).items()}
    secrets = list(_add_beneath(config, values))
    config_file.write_text(yaml.serialize(root), encoding="utf-8")
    for (key, *inner), text in secrets:
        namespace, _, name = str(key).partition(":")
        path = f"{namespace}:" + "".join(f"[{json.dumps(part)}]" for part in (name, *inner))
        arguments = ("config", "set", "--secret", "--path", path, f"--stack={scratch.name}")
        ask(scratch, *arguments, cwd=config_file.parent, given=f"{text}\n".encode())
    variables = {
        name: _text(reveal(value)) for name, value in (opened.get("environmentVariables") or {}).items()
    }
    # These two make it a scratch stack.
    ours = {
        name: scratch.env[name]
        for name in ("PULUMI_BACKEND_URL", "PULUMI_CONFIG_PASSPHRASE")
        if name in scratch.env
    }
    return replace(scratch, env={**scratch.env, **variables, **ours})


def _imports(listed: yaml.Node) -> list[str]:
    is_imports_alone = isinstance(listed, yaml.MappingNode) and len(listed.value) == 1
    names = _child(listed, "imports") if is_imports_alone else listed
    if isinstance(names, yaml.SequenceNode) and all(
        isinstance(each, yaml.ScalarNode) for each in names.value
    ):
        return [each.value for each in names.value]
    raise StepFailed("Only Pulumi Cloud can evaluate an `environment` that is more than a list of names.")


def _open(stack: Stack, name: str, folder: Path) -> dict[str, Any]:
    # Newer releases write an environment's `files` to the temporary folder, and leave them.
    env = {"TMPDIR": str(folder)}
    answer = ask(stack, "env", "open", f"{organization_of(stack)}/{name}", "--format=detailed", env=env)
    return dict(_value(json.loads(answer or "{}")) or {})


def _value(detailed: dict[str, Any], secret: bool = False) -> Any:
    value, secret = detailed.get("value"), secret or detailed.get("secret", False)
    if isinstance(value, dict):
        return {name: _value(each, secret) for name, each in value.items()}
    if isinstance(value, list):
        return [_value(each, secret) for each in value]
    if secret:
        remember_secret(_text(value))
    return Secret(value) if secret else value


def _merged(below: Any, above: Any) -> Any:
    if isinstance(below, dict) and isinstance(above, dict):
        return below | {name: _merged(below.get(name), value) for name, value in above.items()}
    return above


def _add_beneath(own: yaml.Node, values: dict[str, Any], path: _Path = ()) -> Iterator[tuple[_Path, str]]:
    """Add the values that the file doesn't set.

    Leave each secret blank, and yield it for Pulumi to encrypt.
    """
    for name, value in values.items():
        present = _child(own, name)
        if present is None:
            blanked = map_leaves(value, lambda leaf: "" if isinstance(leaf, Secret) else leaf)
            own.value.append((_node(name), _node(blanked)))
            yield from _secrets(value, (*path, name))
        elif isinstance(present, yaml.MappingNode) and isinstance(value, dict):
            yield from _add_beneath(present, value, (*path, name))


def _secrets(value: Any, path: _Path) -> Iterator[tuple[_Path, str]]:
    if isinstance(value, Secret):
        yield path, _text(value.value)
    elif isinstance(value, dict | list):
        for name, each in value.items() if isinstance(value, dict) else enumerate(value):
            yield from _secrets(each, (*path, name))


def _child(node: yaml.Node | None, name: str) -> Any:
    pairs = node.value if isinstance(node, yaml.MappingNode) else ()
    return next((value for key, value in pairs if key.value == name), None)


def _node(value: Any) -> Any:
    return yaml.representer.SafeRepresenter().represent_data(value)


def _full_key(stack: Stack, key: str) -> str:
    return key if ":" in key else f"{stack.project.name}:{key}"


def _text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value)
