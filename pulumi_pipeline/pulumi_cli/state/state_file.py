"""Reads, edits and writes a stack's whole state, through `stack export` and `stack import`.

`pulumi state move` isn't used. It has no dry run, can't finish a move that was cut short, and refuses two
stacks whose default providers differ in any setting.
"""

import json
import tempfile
from collections.abc import Collection, Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from msgspec import Struct
from platformdirs import user_state_path

from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.report import STACK_TYPE
from pulumi_pipeline.pulumi_cli.backend import backend_url, is_cloud
from pulumi_pipeline.pulumi_cli.cli import NoSuchStack, check_backend_has
from pulumi_pipeline.pulumi_cli.config_file import copy_stack_file
from pulumi_pipeline.pulumi_cli.names import full_name, organization_of
from pulumi_pipeline.pulumi_cli.state.export import MOVE_MARK, ask_for_export
from pulumi_pipeline.pulumi_cli.stub_project import ask_in_stub_project
from pulumi_pipeline.system.yaml_loader import load_yaml

Record = dict[str, Any]

_ONE_LINK = ("parent", "deletedWith", "viewOf")
_MANY_LINKS = ("dependencies", "replaceWith")


class StateFile(Struct, frozen=True):
    """One stack's exported state. An edit returns a copy, and keeps the fields that we don't know."""

    stack: Stack
    # Empty for a stack that isn't in the backend.
    content: Mapping[str, Any]

    @property
    def deployment(self) -> Mapping[str, Any]:
        return self.content.get("deployment") or {}

    @property
    def records(self) -> list[Record]:
        return self.deployment.get("resources") or []

    @property
    def snippets(self) -> list[Record]:
        """The code that `pulumi do` has stored in the state. Every update runs it beside the program."""
        return self.deployment.get("snippets") or []

    def snippets_of(self, urns: Collection[str]) -> list[Record]:
        """Return the snippets that declare these resources."""
        ids = {each.get("snippetID") for each in self.records if each["urn"] in urns}
        return [each for each in self.snippets if each["uuid"] in ids]

    def having(self, **fields: Any) -> "StateFile":
        """Return a copy whose deployment has these fields."""
        return StateFile(
            self.stack, {"version": 3, **self.content, "deployment": {**self.deployment, **fields}}
        )

    def urn(self, types: str, name: str) -> str:
        return f"urn:pulumi:{self.stack.name}::{self.stack.project.name}::{types}::{name}"

    def without(self, urns: Collection[str]) -> "StateFile":
        """Remove these resources, their snippets, and all links to them. The next `up` records new links."""
        kept = {each["urn"]: each["urn"] for each in self.records if each["urn"] not in urns}
        state = self.having(resources=[_relinked(each, kept) for each in self.records if each["urn"] in kept])
        leaving = self.snippets_of(urns)
        return (
            state.having(snippets=[each for each in self.snippets if each not in leaving])
            if leaving
            else state
        )

    def receiving(self, source: "StateFile", urns: Mapping[str, str]) -> "StateFile":
        """Add these resources of the source under their new URNs. Both states must have been revealed."""
        # It may have read one of them with `.get()` until now.
        read = {each["urn"] for each in self.records if each.get("external")} & {*urns.values()}
        records = self.without(read).records
        root = next((each["urn"] for each in records if each["type"] == STACK_TYPE), None)
        if root is None:
            root = self.urn(STACK_TYPE, f"{self.stack.project.name}-{self.stack.name}")
            records.insert(0, {"urn": root, "custom": False, "type": STACK_TYPE})
        present = {each["urn"]: each for each in records}
        providers = {_reference(each): each for each in source.records}
        for record in source.records:
            if record["urn"] not in urns or urns[record["urn"]] in present:
                continue
            moved = {"parent": root} | _relinked(record, urns) | {"urn": urns[record["urn"]]}
            moved["sourcePosition"] = MOVE_MARK + source.stack.id
            if provider := providers.get(record.get("provider", "")):
                copy = present.get(urns.get(provider["urn"], "")) or self._provider_like(provider, present)
                if copy["urn"] not in present:
                    records.append(present.setdefault(copy["urn"], copy))
                moved["provider"] = _reference(copy)
            records.append(present.setdefault(moved["urn"], moved))
        return self._with_features_of(source)._with_snippets_of(source, urns).having(resources=records)

    def _with_snippets_of(self, source: "StateFile", urns: Mapping[str, str]) -> "StateFile":
        present = {each["uuid"] for each in self.snippets}
        arriving = [
            each | {"references": {name: urns[urn] for name, urn in (each.get("references") or {}).items()}}
            for each in source.snippets_of(urns)
            if each["uuid"] not in present
        ]
        return self.having(snippets=[*self.snippets, *arriving]) if arriving else self

    def _provider_like(self, provider: Record, present: Mapping[str, Record]) -> Record:
        """Return this stack's provider of that name if it has the same inputs, and otherwise a copy."""
        urn = self.urn(provider["type"], provider["urn"].split("::", 3)[3])
        while urn in present and present[urn].get("inputs") != provider.get("inputs"):
            urn += "_moved"
        return present.get(urn) or _relinked(provider, {}) | {"urn": urn}

    def _with_features_of(self, source: "StateFile") -> "StateFile":
        """Add the features that the source declares, by which an older Pulumi knows to refuse a state."""
        content = {**self.content, "version": max(self.content.get("version", 3), source.content["version"])}
        if features := sorted({*self.content.get("features", ()), *source.content.get("features", ())}):
            content["features"] = features
        extensions = {**source.deployment.get("extensions", {}), **self.deployment.get("extensions", {})}
        state = StateFile(self.stack, content)
        return state.having(extensions=extensions) if extensions else state


def _reference(provider: Record) -> str:
    return f"{provider['urn']}::{provider.get('id', '')}"


def _relinked(record: Record, urns: Mapping[str, str]) -> Record:
    """Rename each of the record's links to another resource, and drop those that aren't among `urns`."""

    def renamed(links: list[str] | None) -> list[str]:
        return [urns[link] for link in links or () if link in urns]

    result = {key: value for key, value in record.items() if key not in _ONE_LINK}
    result |= {key: urns[record[key]] for key in _ONE_LINK if record.get(key) in urns}
    result |= {key: renamed(record[key]) for key in _MANY_LINKS if key in record}
    if by_property := record.get("propertyDependencies"):
        result["propertyDependencies"] = {name: renamed(links) for name, links in by_property.items()}
    return result


def read_state(stack: Stack, *, reveal: bool = False) -> StateFile:
    """Export the stack's state. A revealed one holds secrets in the clear, and must stay in memory."""
    flags = ["--show-secrets"] if reveal else []
    try:
        check_backend_has(stack)
        return StateFile(stack, json.loads(ask_for_export(stack, f"--stack={full_name(stack)}", *flags)))
    except NoSuchStack:
        return StateFile(stack, {})
    except ValueError as error:
        raise StepFailed(f"The state of {stack.id} isn't in a form that we know: {error}") from None


def write_state(state: StateFile) -> None:
    """Replace the stack's state in one write. Pulumi checks it, and encrypts its secrets."""
    stack = state.stack
    if not state.deployment.get("secrets_providers"):
        state = state.having(secrets_providers=_first_key(stack))
    # Pulumi would keep the old time, by which caches and `--pending` tell that a state has changed.
    now = datetime.now(UTC).isoformat()
    state = state.having(manifest={**(state.deployment.get("manifest") or {}), "time": now})
    arguments = ("stack", "import", f"--stack={full_name(stack)}")
    ask_in_stub_project(stack, *arguments, given=json.dumps(state.content).encode())


def save_states(states: Iterable[StateFile]) -> Path:
    """Save states as `pulumi stack import --file` takes them, with their secrets still encrypted.

    They go in the user's state folder, since a cache may be thrown away at any time.
    """
    kept = user_state_path("pulumi-pipeline") / "states"
    kept.mkdir(mode=0o700, parents=True, exist_ok=True)
    folder = Path(tempfile.mkdtemp(prefix=f"{datetime.now():%Y%m%d-%H%M%S}-", dir=kept))
    for state in states:
        (folder / f"{state.stack.id.replace('/', '+')}.json").write_text(json.dumps(state.content))
    return folder


def _first_key(stack: Stack) -> Record:
    """Return the secrets provider that the first `up` of a stack with no state would use."""
    with tempfile.TemporaryDirectory() as folder:
        file = copy_stack_file(stack, Path(folder))
        if key_in(file) is None and not is_cloud(stack):
            set_secret(stack, file, "pulumi-pipeline:any", "")  # Which makes Pulumi write a key there.
        owner = {"owner": organization_of(stack), "project": stack.project.name, "stack": stack.name}
        return key_in(file) or {"type": "service", "state": {"url": backend_url(stack), **owner}}


def key_in(stack_file: Path) -> Record | None:
    """Return the secrets provider that a stack file sets up, in the form that a state has it."""
    content = load_yaml(stack_file.read_bytes(), stack_file.name) or {}
    if "encryptedkey" in content:
        state = {"url": content.get("secretsprovider"), "encryptedkey": content["encryptedkey"]}
        return {"type": "cloud", "state": state}
    salt = content.get("encryptionsalt")
    return {"type": "passphrase", "state": {"salt": salt}} if salt else None


def set_secret(stack: Stack, stack_file: Path, key: str, value: str) -> None:
    flags = (f"--stack={full_name(stack)}", f"--config-file={stack_file}")
    ask_in_stub_project(stack, "config", "set", "--secret", *flags, key, given=f"{value}\n".encode())
