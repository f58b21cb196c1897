"""Finds the `pulumi-stacks` blocks in a stack's ESC environment, as far as the repository holds it."""

import re
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.repository.git import Git, find_root
from pulumi_pipeline.workspace.config.documents import Document, KeyPath
from pulumi_pipeline.workspace.source.files import Documents, mapping, read_text
from pulumi_pipeline.workspace.source.names import Fact, Name, Place, Unknown

# Not a config key such as `app:environment`, which is common and would cost a parse.
_ENVIRONMENT_KEY = re.compile(r"""environment(?<![\w:.-]environment)["']?\s*:""")


class Environments:
    def __init__(self, root: Path, documents: Documents) -> None:
        self._root = root
        self._documents = documents

    def places(self, stack: Stack) -> Iterator[tuple[str, Place]]:
        """Yield each stack that the environment reads, with the file that says so."""
        if stack.is_without_file:
            return
        file = str(stack.file)
        try:
            if not _ENVIRONMENT_KEY.search(read_text(file)):
                return
            waiting: list[tuple[str, KeyPath, Any]] = [
                (file, ("environment",), mapping(self._documents.get(file).value).get("environment"))
            ]
        except Unknown:
            yield file, Place(0)
            return
        seen = set()
        while waiting:
            file, path, environment = waiting.pop()
            document = self._documents.get(file)
            for place in _blocks(document, (*path, "values"), mapping(environment, "values")):
                yield file, place
            for line, name in _imports(document, path, environment):
                # A pinned version may differ from the file.
                unpinned, _, version = name.partition("@")
                found = self._definitions(unpinned)
                if len(found) > 1 or (found and version not in ("", "latest")):
                    yield file, Place(line)
                elif found and found[0] not in seen:
                    seen.add(found[0])
                    try:
                        waiting.append((found[0], (), self._documents.get(found[0]).value))
                    except Unknown:
                        yield found[0], Place(0)

    def _definitions(self, name: str) -> list[str]:
        """Find an environment's files: `project/name.yaml`, or for a bare name, `name.yaml` in any folder."""
        return [file for file in self._files.get(name.removeprefix("default/"), ()) if self._may_define(file)]

    def _may_define(self, file: str) -> bool:
        try:
            keys = mapping(self._documents.get(file).value).keys()
        except Unknown:
            return True
        return bool(keys) and keys <= {"imports", "values"}

    @cached_property
    def _files(self) -> dict[str, list[str]]:
        if find_root(self._root):
            arguments = ("-z", "--cached", "--others", "--exclude-standard", "--", "*.yaml", "*.yml")
            paths = {self._root / path for path in Git(self._root).fields("ls-files", *arguments)}
        else:
            paths = {*self._root.rglob("*.yaml"), *self._root.rglob("*.yml")}
        files = defaultdict(list)
        for path in paths:
            files[path.stem].append(str(path))
            files[f"{path.parent.name}/{path.stem}"].append(str(path))
        return files


def _imports(document: Document, path: KeyPath, environment: Any) -> Iterator[tuple[int, str]]:
    if isinstance(environment, dict):
        path, environment = (*path, "imports"), environment.get("imports")
    for index, entry in enumerate(environment if isinstance(environment, list) else ()):
        # An import with options is a mapping from its name.
        for name in [entry] if isinstance(entry, str) else mapping(entry):
            yield document.lines.get((*path, index), 0), name


def _blocks(document: Document, path: KeyPath, value: Any) -> Iterator[Place]:
    if "fn::open::pulumi-stacks" in mapping(value):
        inputs = ["fn::open::pulumi-stacks"]
    elif mapping(value, "fn::open").get("provider") == "pulumi-stacks":
        inputs = ["fn::open", "inputs"]
    else:
        for key, child in enumerate(value) if isinstance(value, list) else mapping(value).items():
            yield from _blocks(document, (*path, key), child)
        return
    block_line = document.lines.get((*path, inputs[0]), 0)
    for label, entry in (mapping(value, *inputs, "stacks") or {"": None}).items():
        line = document.lines.get((*path, *inputs, "stacks", label, "stack"), block_line)
        yield Place(line, _name(mapping(entry).get("stack")))


def _name(stack: Any) -> Name | None:
    """Read a block's stack name. Two parts mean `project/stack`, unlike in a StackReference."""
    if not isinstance(stack, str) or "/" not in stack:
        return None
    return (Fact.ORGANIZATION, f"/{stack}") if stack.count("/") == 1 else (stack,)
