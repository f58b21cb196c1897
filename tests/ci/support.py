"""Reports made of plain values, and estates of Python steps, which need no Pulumi."""

import json
import textwrap
from collections import Counter
from pathlib import Path

import jsonschema

from pulumi_pipeline.model.report import Report, ResourceChange, StepReport

SCHEMAS = Path(__file__).parents[2] / "docs/schemas"
STORED_REPORT = Path(__file__).with_name("report-schema-1.json")


def change(op, name="main", type="cloud:index:Thing", **more):
    more.setdefault("properties", tuple(more.get("values", ())))
    return ResourceChange(op, f"urn:pulumi:dev::p::{type}::{name}", type, name, **more)


def step(id="network/dev", *resources, **more):
    scope, _, stack = id.rpartition("/")
    changes = dict(Counter(each.op for each in resources))
    more = {"status": "ok", "previewed": True} | more
    return StepReport(id=id, scope=scope, stack=stack, resources=resources, changes=changes, **more)


def report(*steps, **more):
    return Report(**{"action": "diff", "ok": True, "commit": "4f1c" * 10} | more, steps=steps)


def problems(name, value):
    schema = json.loads((SCHEMAS / f"{name}.schema.json").read_text())
    return [error.message for error in jsonschema.Draft202012Validator(schema).iter_errors(value)]


def set_steps(estate, source):
    """`source` sets `steps`."""
    estate.add_scope("unused", stacks=["idle"])
    opening = "from pulumi_pipeline import *\n"
    estate.set_tasks(f"{opening}{textwrap.dedent(source)}\nns = namespace(steps=steps)\n")
