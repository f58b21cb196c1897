"""The JSON Schemas of the report and the config file. `python -m pulumi_pipeline.render.schemas DIR`
writes them."""

import argparse
import json
from pathlib import Path
from typing import Any

import msgspec

from pulumi_pipeline.model.report import REPORT_SCHEMA, Report
from pulumi_pipeline.workspace.config.keys import Config

_DIALECT = "https://json-schema.org/draft/2020-12/schema"


def schemas() -> dict[str, str]:
    """Each file's name and text."""
    report = msgspec.json.schema(Report)
    whole = report["$defs"]["Report"]
    whole["properties"]["schema"] = {"const": REPORT_SCHEMA}
    whole["required"] = ["schema", *whole["required"], "steps"]
    config = msgspec.json.schema(Config)
    config["$defs"] = {name: _as_read(each) for name, each in config["$defs"].items()}
    return {
        f"{name}.schema.json": json.dumps({"$schema": _DIALECT, **schema}, indent=2) + "\n"
        for name, schema in (("report", report), ("config", config))
    }


def _as_read(schema: dict[str, Any]) -> dict[str, Any]:
    """The config's reader takes more than its types say: one string for a list, any scalar as text, and
    nothing at all for what may be empty."""
    # A default stands for "not set", and wouldn't always be valid if an editor filled it in.
    schema = {key: value for key, value in schema.items() if key != "default"}
    for key in ("items", "additionalProperties"):
        if isinstance(schema.get(key), dict):
            schema[key] = _as_read(schema[key])
    if "properties" in schema:
        schema["properties"] = {name: _as_read(each) for name, each in schema["properties"].items()}
    if "propertyNames" in schema:
        schema["propertyNames"].pop("title", None)
    kind = schema.get("type")
    may_be_empty = not any(map(schema.get, ("minItems", "minProperties", "minLength", "required")))
    if kind == "integer":
        return schema | {"type": ["integer", "string"], "pattern": "^0*[1-9][0-9]*$"}
    if kind == "string" and schema.get("title") == "duration":
        return schema | {"type": ["string", "integer"], "minimum": 0, "maximum": 0}
    if kind == "string" and "pattern" not in schema:
        return schema | {"type": ["string", "number", "boolean", *(["null"] if may_be_empty else [])]}
    if kind == "array" and "$ref" not in schema["items"]:
        # Each keyword binds only values of its own type, so the item's can stand beside the list's.
        item = {key: value for key, value in schema["items"].items() if key in ("pattern", "minLength")}
        kinds = schema["items"]["type"]
        kinds = [kinds] if isinstance(kinds, str) else kinds
        return schema | item | {"type": ["array", *kinds, *(["null"] if may_be_empty else [])]}
    if kind in ("array", "object") and may_be_empty:
        return schema | {"type": [kind, "null"]}
    return schema


def main() -> None:
    parser = argparse.ArgumentParser("python -m pulumi_pipeline.render.schemas")
    parser.add_argument("folder", type=Path, help="where to write the report's and the config's schema")
    folder = parser.parse_args().folder
    try:
        folder.mkdir(parents=True, exist_ok=True)
        for file, text in schemas().items():
            (folder / file).write_text(text, encoding="utf-8")
    except OSError as error:
        parser.error(f"{folder} can't be written to: {error.strerror}. Name another folder.")


if __name__ == "__main__":
    main()
