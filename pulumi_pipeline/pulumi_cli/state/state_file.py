"""A stack's whole state, as `stack export` gives it and `stack import` takes it, and a move's edits to it.

`pulumi state move` isn't used. It has no dry run, can't finish a move that was cut short, and refuses two
stacks whose default providers differ in any setting.
"""

import json
import tempfile
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from msgspec import Struct

from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.report import STACK_TYPE
from pulumi_pipeline.pulumi_cli.backend import backend_url, is_cloud
from pulumi_pipeline.pulumi_cli.cli import NoSuchStack, check_backend_has
from pulumi_pipeline.pulumi_cli.config_file import copy_stack_file
from pulumi_pipeline.pulumi_cli.names import full_name, organization_of
from pulumi_pipeline.pulumi_cli.state.export import ask_for_export
from pulumi_pipeline.pulumi_cli.stub_project import ask_in_stub_project
from pulumi_pipeline.system.yaml_loader import load_yaml

Record = dict[str, Any]

_ONE_LINK = ("parent", "deletedWith", "viewOf")
_MANY_LINKS = ("dependencies", "replaceWith")


class StateFile(Struct, frozen=True):
    """Fields that we don't know are kept as they are."""

    stack: Stack
    # Empty for a stack that isn't in the backend.
    content: Mapping[str, Any]

    @property
    def deployment(self) -> Mapping[str, Any]:
        return self.content.get("deployment") or {}

    @property
    def records(self) -> list[Record]:
        return self.deployment.get("resources") or []

    def having(self, **fields: Any) -> "StateFile":
        return StateFile(
            self.stack, {"version": 3, **self.content, "deployment": {**self.deployment, **fields}}
        )

    def urn(self, types: str, name: str) -> str:
        return f"urn:pulumi:{self.stack.name}::{self.stack.project.name}::{types}::{name}"

    def without(self, urns: Collection[str]) -> "StateFile":
        """What stays loses its dependencies on what goes. The next `up` records the true ones."""
        kept = {each["urn"]: each["urn"] for each in self.records if each["urn"] not in urns}
        return self.having(resources=[_relinked(each, kept) for each in self.records if each["urn"] in kept])

    def receiving(self, source: "StateFile", urns: Mapping[str, str]) -> "StateFile":
        """With these records of the source, under their new URNs. Both states must have been revealed."""
        # It may have read one of them with `.get()` until now.
        read = {each["urn"] for each in self.records if each.get("external")} & {*urns.values()}
        records = self.without(read).records
        root = next((each["urn"] for each in records if each["type"] == STACK_TYPE), None)
        if root is None:
            root = self.urn(STACK_TYPE, f"{self.stack.project.name}-{self.stack.name}")
            records.insert(0, {"urn": root, "custom": False, "type": STACK_TYPE})
        held = {each["urn"]: each for each in records}
        providers = {_reference(each): each for each in source.records}
        for record in source.records:
            if record["urn"] not in urns or urns[record["urn"]] in held:
                continue
            moved = {"parent": root} | _relinked(record, urns) | {"urn": urns[record["urn"]]}
            if provider := providers.get(record.get("provider", "")):
                copy = held.get(urns.get(provider["urn"], "")) or self._provider_like(provider, held)
                if copy["urn"] not in held:
                    records.append(held.setdefault(copy["urn"], copy))
                moved["provider"] = _reference(copy)
            records.append(held.setdefault(moved["urn"], moved))
        return self._with_features_of(source).having(resources=records)

    def _provider_like(self, provider: Record, held: Mapping[str, Record]) -> Record:
        """The stack's own, if that is set up alike. Otherwise a copy, which Pulumi compares with its own."""
        urn = self.urn(provider["type"], provider["urn"].split("::", 3)[3])
        while urn in held and held[urn].get("inputs") != provider.get("inputs"):
            urn += "_moved"
        return held.get(urn) or _relinked(provider, {}) | {"urn": urn}

    def _with_features_of(self, source: "StateFile") -> "StateFile":
        """Newer releases list what a state uses, so that an older one refuses it."""
        content = {**self.content, "version": max(self.content.get("version", 3), source.content["version"])}
        if features := sorted({*self.content.get("features", ()), *source.content.get("features", ())}):
            content["features"] = features
        extensions = {**source.deployment.get("extensions", {}), **self.deployment.get("extensions", {})}
        state = StateFile(self.stack, content)
        return state.having(extensions=extensions) if extensions else state


def _reference(provider: Record) -> str:
    return f"{provider['urn']}::{provider.get('id', '')}"


def _relinked(record: Record, urns: Mapping[str, str]) -> Record:
    """With each link to another resource renamed, or dropped where that one isn't among `urns`."""

    def renamed(links: list[str] | None) -> list[str]:
        return [urns[link] for link in links or () if link in urns]

    result = {key: value for key, value in record.items() if key not in _ONE_LINK}
    result |= {key: urns[record[key]] for key in _ONE_LINK if record.get(key) in urns}
    result |= {key: renamed(record[key]) for key in _MANY_LINKS if key in record}
    if by_property := record.get("propertyDependencies"):
        result["propertyDependencies"] = {name: renamed(links) for name, links in by_property.items()}
    return result


def read_state(stack: Stack, *, reveal: bool = False) -> StateFile:
    """A revealed state holds secrets in the clear, and must stay in memory."""
    flags = ["--show-secrets"] if reveal else []
    try:
        check_backend_has(stack)
        return StateFile(stack, json.loads(ask_for_export(stack, f"--stack={full_name(stack)}", *flags)))
    except NoSuchStack:
        return StateFile(stack, {})
    except ValueError as error:
        raise StepFailed(f"The state of {stack.id} isn't in a form that we know: {error}") from None


def write_state(state: StateFile) -> None:
    """Pulumi checks it, encrypts its secrets, and replaces the stack's state in one write."""
    stack = state.stack
    if not state.deployment.get("secrets_providers"):
        state = state.having(secrets_providers=_first_key(stack))
    arguments = ("stack", "import", f"--stack={full_name(stack)}")
    ask_in_stub_project(stack, *arguments, given=json.dumps(state.content).encode())


def _first_key(stack: Stack) -> Record:
    """For a stack that has no state yet: the key that its first `up` would use."""
    with tempfile.TemporaryDirectory() as folder:
        file = copy_stack_file(stack, Path(folder))
        if key_in(file) is None and not is_cloud(stack):
            set_secret(stack, file, "pulumi-pipeline:any", "")  # Which makes Pulumi write a key there.
        owner = {"owner": organization_of(stack), "project": stack.project.name, "stack": stack.name}
        return key_in(file) or {"type": "service", "state": {"url": backend_url(stack), **owner}}


def key_in(stack_file: Path) -> Record | None:
    content = load_yaml(stack_file.read_bytes(), stack_file.name) or {}
    if "encryptedkey" in content:
        state = {"url": content.get("secretsprovider"), "encryptedkey": content["encryptedkey"]}
        return {"type": "cloud", "state": state}
    salt = content.get("encryptionsalt")
    return {"type": "passphrase", "state": {"salt": salt}} if salt else None


def set_secret(stack: Stack, stack_file: Path, key: str, value: str) -> None:
    flags = (f"--stack={full_name(stack)}", f"--config-file={stack_file}")
    ask_in_stub_project(stack, "config", "set", "--secret", *flags, key, given=f"{value}\n".encode())
