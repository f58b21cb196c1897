"""The golden file: sorted, versioned YAML."""

from dataclasses import asdict, replace
from decimal import Decimal
from pathlib import Path
from typing import Any, NamedTuple

import msgspec
import yaml

from pulumi_pipeline.extensions.outputs_file import write_atomically
from pulumi_pipeline.goldens.records import Recording, Resource
from pulumi_pipeline.goldens.urns import Urn, is_urn
from pulumi_pipeline.model.errors import PipelineError, did_you_mean, explaining
from pulumi_pipeline.workspace.config.documents import Document, KeyPath, parse_document, read_bytes

VERSION = 1
SUFFIX = ".golden.yaml"
# A resource's keys in the file, in order, and the fields that they fill.
FIELDS = {
    "urn": "urn",
    "kind": "kind",
    "id": "read_id",
    "parent": "parent",
    "provider": "provider",
    "providers": "providers",
    "aliases": "aliases",
    "protect": "protect",
    "retainOnDelete": "retain_on_delete",
    "deleteBeforeReplace": "delete_before_replace",
    "ignoreChanges": "ignore_changes",
    "replacementTrigger": "replacement_trigger",
    "import": "import_id",
    "inputs": "inputs",
}

_HEADER = "# The resources that this stack registers. To rewrite it: pytest --update-goldens\n"
_FIX = "Restore it from git, or delete it and run pytest --update-goldens."
_MAX_BYTES = 64 * 1024 * 1024
_DEFAULTS = asdict(Resource(urn=""))


class _Dumper(yaml.SafeDumper):
    def ignore_aliases(self, data: Any) -> bool:
        return True

    def represent_str(self, data: str) -> yaml.ScalarNode:
        # PyYAML leaves `1e3` and `0o7` bare, which other readers take for numbers.
        quoted = data[:1] in "+-.0123456789" or any(mark in data for mark in "\x85\u2028\u2029")
        style = '"' if quoted else "|" if "\n" in data else None
        return self.represent_scalar("tag:yaml.org,2002:str", data, style)

    def represent_float(self, data: float) -> yaml.ScalarNode:
        # Our reader takes a number with an exponent for text.
        return self.represent_scalar("tag:yaml.org,2002:float", format(Decimal(repr(data)), "f"))


_Dumper.add_representer(str, _Dumper.represent_str)
_Dumper.add_representer(float, _Dumper.represent_float)


def render_golden(recording: Recording) -> str:
    resources = [
        {key: getattr(each, name) for key, name in FIELDS.items() if getattr(each, name) != _DEFAULTS[name]}
        for each in sorted(recording.resources, key=lambda each: each.urn)
    ]
    content = {
        "version": VERSION,
        "project": recording.project,
        "stack": recording.stack,
        "resources": resources,
    }
    return _HEADER + yaml.dump(content, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**30)


def write_golden(path: Path, recording: Recording, label: str = "") -> None:
    with explaining(f"{label or path} can't be written", "Check its folder."):
        write_atomically(path, render_golden(recording))


def read_golden(path: Path, label: str) -> Recording:
    return parse_golden(read_bytes(path, label, _MAX_BYTES), label)


def as_stored(recording: Recording) -> Recording:
    """Return the recording as it would read back from a file, so that storing a value doesn't change it."""
    stored = parse_golden(render_golden(recording).encode(), "The new golden")
    own = {each.urn: each.own_aliases for each in recording.resources}
    resources = tuple(replace(each, own_aliases=own[each.urn]) for each in stored.resources)
    return replace(stored, resources=resources)


def parse_golden(content: bytes, label: str) -> Recording:
    try:
        document = parse_document(content, label, typed=True)
    except PipelineError as error:
        raise PipelineError(error.message, f"Is a merge unfinished? {_FIX}") from None
    return _Reader(document, label).read()


class _Reader(NamedTuple):
    document: Document
    label: str

    def read(self) -> Recording:
        content = self.document.value
        version = content.get("version") if isinstance(content, dict) else None
        if type(version) is not int or version < 1:
            raise self._error(("version",), "it has no whole number for `version`, so it is no golden")
        if version > VERSION:
            raise PipelineError(
                f"{self.label} has format version {version}, and this pulumi-pipeline reads up to {VERSION}.",
                "Upgrade pulumi-pipeline.",
            )
        for key, line in self.document.repeated:
            raise PipelineError(f"{self.label}:{line}: {key} is repeated.", _FIX)
        self._check_keys(content, ["version", "project", "stack", "resources"], ())
        for key, kind in (("project", str), ("stack", str), ("resources", list)):
            if not isinstance(content.get(key), kind):
                raise self._error(
                    (key,), f"`{key}` is missing, or is not {'text' if kind is str else 'a list'}"
                )
        resources: dict[str, Resource] = {}
        for index, entry in enumerate(content["resources"]):
            resource = self._resource(entry, ("resources", index))
            if Urn.parse(resource.urn)[:2] != (content["stack"], content["project"]):
                raise self._error(("resources", index), "this URN is not of the file's `project` and `stack`")
            if resources.setdefault(resource.urn, resource) is not resource:
                raise self._error(("resources", index), f"{resource.urn} is listed twice")
        ordered = tuple(resources[urn] for urn in sorted(resources))
        return Recording(project=content["project"], stack=content["stack"], resources=ordered)

    def _resource(self, entry: Any, path: KeyPath) -> Resource:
        if not isinstance(entry, dict):
            raise self._error(path, "a resource must be a mapping that has `urn`")
        self._check_keys(entry, list(FIELDS), path)
        try:
            resource = msgspec.convert({FIELDS[key]: value for key, value in entry.items()}, Resource)
        except msgspec.ValidationError as error:
            raise self._error(path, f"this resource is not valid: {error}") from None
        links = filter(None, (resource.parent, resource.provider))
        for urn in (resource.urn, *links, *resource.providers, *resource.aliases):
            if not is_urn(urn):
                raise self._error(path, f"{urn!r} is not a URN")
        return resource

    def _check_keys(self, entry: dict[str, Any], known: list[str], path: KeyPath) -> None:
        for key in entry:
            if key not in known:
                raise self._error((*path, key), f"{key} is an unknown key", did_you_mean(key, known))

    def _error(self, path: KeyPath, problem: str, hint: str = "") -> PipelineError:
        return PipelineError(f"{self.label}:{self.document.lines.get(path, 1)}: {problem}.", hint or _FIX)
