"""Fills in each reference's name for each stack, and resolves it to a step."""

import re
from collections.abc import Iterable, Iterator
from functools import cached_property
from typing import Any

from pulumi_pipeline.model.edges import Edge, LooseEnd, Origin
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.workspace.discovery.estate import Estate
from pulumi_pipeline.workspace.graph.references import OWN_ORGANIZATION, References
from pulumi_pipeline.workspace.source.environments import Environments
from pulumi_pipeline.workspace.source.files import Documents, mapping
from pulumi_pipeline.workspace.source.names import ConfigValue, Fact, Name, Place, Unknown
from pulumi_pipeline.workspace.source.programs import Programs

# A config value of any other shape names no stack, and isn't ours to print.
_STACK_NAME = re.compile(r"(([\w.-]{1,100}|\{organization\})/)?([\w.-]{1,100}/)?[\w.-]{1,100}")


def read_source_edges(estate: Estate, stacks: Iterable[Stack]) -> tuple[list[Edge], list[LooseEnd]]:
    """Find what these stacks read, in their programs and ESC environments. `ignore_edges` is not applied."""
    reader = _Reader(estate)
    programs = Programs(reader.documents)
    places: dict[str, list[tuple[str, Place]]] = {}
    for stack in stacks:
        if stack.scope not in places:
            places[stack.scope] = list(reader.located(programs.places(stack.project)))
        reader.add(stack, "source", places[stack.scope])
        reader.add_environment(stack)
    return sorted(reader.edges), sorted(reader.loose_ends)


def environment_edges(estate: Estate, stacks: Iterable[Stack]) -> list[Edge]:
    """Find only the edges of ESC `pulumi-stacks` blocks, which neither a preview nor state shows."""
    reader = _Reader(estate)
    for stack in stacks:
        reader.add_environment(stack)
    return sorted(reader.edges)


class _Reader:
    def __init__(self, estate: Estate) -> None:
        self.estate = estate
        self.documents = Documents()
        self.environments = Environments(estate.root, self.documents)
        self.edges: set[Edge] = set()
        self.loose_ends: set[LooseEnd] = set()

    @cached_property
    def references(self) -> References:
        return References(self.estate)

    def located(self, places: Iterable[tuple[str, Place]]) -> Iterator[tuple[str, Place]]:
        for path, place in places:
            yield place.within(self.estate.relative(path)), place

    def add_environment(self, stack: Stack) -> None:
        self.add(stack, "environment", self.located(self.environments.places(stack)))

    def add(self, stack: Stack, origin: Origin, places: Iterable[tuple[str, Place]]) -> None:
        for where, place in places:
            try:
                name = self._text(stack, place.name or ())
            except Unknown:
                name = ""
            if not _STACK_NAME.fullmatch(name):
                self.loose_ends.add(LooseEnd(stack.id, "unresolved", where=where))
            elif (producer := self.references.resolve(stack, name)) is None:
                self.loose_ends.add(LooseEnd(stack.id, "external", name, where))
            elif producer != stack.id:
                self.edges.add(Edge(stack.id, producer, origin, where))

    def _text(self, stack: Stack, name: Name) -> str:
        return "".join(part if isinstance(part, str) else self._fill(stack, part) for part in name)

    def _fill(self, stack: Stack, hole: Fact | ConfigValue) -> str:
        if isinstance(hole, ConfigValue):
            return self._configured(stack, hole)
        if hole is Fact.ORGANIZATION:
            return stack.organization or OWN_ORGANIZATION
        return stack.name if hole is Fact.STACK else stack.project.name

    def _configured(self, stack: Stack, wanted: ConfigValue) -> str:
        """Return a config value: the stack file's, else the project file's, else the program's default."""
        key = wanted.key.removeprefix(f"{stack.project.name}:")
        content = {} if stack.is_without_file else mapping(self.documents.get(str(stack.file)).value)
        value = _look_up(stack, mapping(content, "config"), key)
        if value is None:
            if content.get("environment"):
                raise Unknown  # The environment may set it.
            project = self.documents.get(str(stack.project.file)).value
            value = _look_up(stack, mapping(project, "configuration") | mapping(project, "config"), key)
            if isinstance(value, dict):
                value = value.get("value", value.get("default"))
        if value is None and wanted.default:
            return self._text(stack, wanted.default)
        if not isinstance(value, str):
            raise Unknown
        return value


def _look_up(stack: Stack, config: dict[str, Any], key: str) -> Any:
    return config.get(f"{stack.project.name}:{key}", config.get(key))
