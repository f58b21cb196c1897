"""References in a Pulumi YAML program."""

import re
from functools import partial
from typing import Any

from pulumi_pipeline.workspace.config.documents import Document, KeyPath
from pulumi_pipeline.workspace.source.files import mapping
from pulumi_pipeline.workspace.source.names import ConfigValue, Fact, Name, Place, Unknown, filled, place

_TYPE = "pulumi:pulumi:StackReference"
_FACTS = {f"pulumi.{fact.value}": fact for fact in Fact}


def yaml_places(document: Document) -> list[Place]:
    program = mapping(document.value)
    places = []
    for label, resource in mapping(program, "resources").items():
        if mapping(resource).get("type") == _TYPE:
            properties = resource.get("properties") or {}
            name = (
                properties.get("name", resource.get("name", label)) if isinstance(properties, dict) else None
            )
            line = document.lines.get(("resources", label), 0)
            places.append(place(line, partial(_name, program, name)))
    for label, component in mapping(program, "components").items():
        if any(mapping(each).get("type") == _TYPE for each in mapping(component, "resources").values()):
            places.append(Place(document.lines.get(("components", label), 0)))
    # The older form, a function that reads one output.
    return places + [
        place(line, partial(_function_name, program, path))
        for path, line in document.lines.items()
        if path and str(path[-1]).lower() == "fn::stackreference"
    ]


def _function_name(program: Any, path: KeyPath) -> Name:
    value = program
    try:
        for key in (*path, 0):
            value = value[key]
    except (LookupError, TypeError):
        raise Unknown from None
    return _name(program, value)


def _name(program: dict[str, Any], value: Any) -> Name:
    if not isinstance(value, str):
        raise Unknown
    return filled(re.split(r"\$\{([^${}]*)\}", value), partial(_interpolated, program), "$")


def _interpolated(program: dict[str, Any], key: str) -> Name:
    if key in _FACTS:
        return (_FACTS[key],)
    variables = mapping(program, "variables")
    # A variable may just pass on the config value of its own name.
    if key in variables and variables[key] != f"${{{key}}}":
        return _name(program, variables[key])
    return (ConfigValue(key),)
