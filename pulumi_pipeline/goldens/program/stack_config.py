"""A stack's config, as Pulumi would hand it to the program."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pulumi_pipeline.goldens.answers import plain_data
from pulumi_pipeline.goldens.program.go_values import go_json, go_scalar
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.redaction import SECRET
from pulumi_pipeline.model.values import Secret, has_secret, reveal
from pulumi_pipeline.workspace.config.documents import read_document
from pulumi_pipeline.workspace.discovery.estate import Estate

# What stands for a `secure:` value, by the type that the project declares for it.
_PLACEHOLDERS: dict[str, Any] = {"integer": 1, "boolean": True, "array": [], "object": {}}


@dataclass(frozen=True)
class StackConfig:
    values: dict[str, Any]
    """By full key, with each secret as a `Secret`."""
    uses_esc: bool
    runtime_options: dict[str, Any]

    def texts(self) -> dict[str, str]:
        return {key: _text(reveal(value)) for key, value in self.values.items()}

    def secret_keys(self) -> list[str]:
        return sorted(key for key, value in self.values.items() if has_secret(value))


def read_stack_config(estate: Estate, stack: Stack, overrides: Mapping[str, Any]) -> StackConfig:
    project_file, stack_file = estate.relative(stack.project.file), estate.relative(stack.file)
    project = _mapping(read_document(stack.project.file, project_file, typed=go_scalar).value, project_file)
    written = None if stack.is_without_file else read_document(stack.file, stack_file, typed=go_scalar).value
    content = _mapping(written, stack_file)
    namespace = stack.project.name
    # A string under `config` is the old spelling of `stackConfigDir`.
    listed = None if isinstance(project.get("config"), str) else project.get("config")
    declared = {
        _full_key(key, namespace, project_file): entry if isinstance(entry, dict) else {"value": entry}
        for key, entry in _mapping(listed, project_file, "config").items()
    }
    values = {}
    for name, value in _mapping(content.get("config"), stack_file, "config").items():
        key = _full_key(name, namespace, stack_file)
        values[key] = _unsealed(value, _PLACEHOLDERS.get(str(declared.get(key, {}).get("type")), SECRET))
    for name, value in overrides.items():
        key = _full_key(name, namespace, "Answers(config=...)")
        secret = has_secret(values.get(key)) or declared.get(key, {}).get("secret")
        values[key] = plain_data(Secret(value) if secret else value)
    uses_esc = bool(content.get("environment"))
    missing = [key for key, entry in declared.items() if not _apply_default(values, key, entry)]
    if missing := [key for key in missing if key.startswith(f"{namespace}:") and not uses_esc]:
        raise PipelineError(
            f"{stack_file} has no value for {', '.join(missing)}, which {stack.project.file.name} requires.",
            "Set it with `pulumi config set`, or give it in Answers(config=...).",
        )
    options = project["runtime"].get("options") if isinstance(project.get("runtime"), dict) else None
    return StackConfig(values, uses_esc, _mapping(options, project_file, "runtime.options"))


def _mapping(value: Any, file: str, what: str = "the file") -> dict[str, Any]:
    if value is not None and not isinstance(value, dict):
        raise PipelineError(f"{file}: {what} must be a mapping.", "Write it as lines of `key: value`.")
    return value or {}


def _full_key(key: str, project: str, source: str) -> str:
    match key.split(":"):
        case [name]:
            return f"{project}:{name}"
        case [namespace, name] | [namespace, "config", name]:
            return f"{namespace}:{name}"
    raise PipelineError(f"{source}: {key} is not a config key.", "Write it as <namespace>:<name>.")


def _unsealed(value: Any, placeholder: Any = SECRET) -> Any:
    if isinstance(value, dict):
        if list(value) == ["secure"] and isinstance(value["secure"], str):
            return Secret(placeholder)
        return {key: _unsealed(item) for key, item in value.items()}
    return [_unsealed(item) for item in value] if isinstance(value, list) else value


def _apply_default(values: dict[str, Any], key: str, entry: dict[str, Any]) -> bool:
    """Fill in the project's value, and say whether the key is set. Pulumi reads its dots as a path."""
    namespace, _, name = key.partition(":")
    first, *rest = name.split(".")
    *parents, last = f"{namespace}:{first}", *rest
    default = entry.get("default", entry.get("value"))
    if parents and isinstance(default, str) and re.fullmatch("true|false|0|-?[1-9][0-9]{0,17}", default):
        default = json.loads(default)  # As `pulumi config set --path` does.
    holder = values
    for part in parents:
        if not isinstance(holder.get(part, {}), dict):
            return True
        holder[part] = dict(holder.get(part, {}))
        holder = holder[part]
    if default is not None:
        holder.setdefault(last, default)
    return last in holder


def _text(value: Any) -> str:
    return (value or "") if isinstance(value, str | None) else go_json(value)
