"""Plans made of plain values, and their text."""

import json

from pulumi_pipeline.pulumi_cli.operations.events import Events
from pulumi_pipeline.render.lines import plain
from pulumi_pipeline.render.terminal.report import ReportView
from tests.ci.support import change, report, step

SEALED = {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270", "ciphertext": "[secret]"}


def text_of(plan, width=80, **flags):
    return "\n".join(map(plain, ReportView(width, **flags).plan(plan)))


def update(before, values, name="main", op="update", **more):
    names = tuple(key for key in sorted(before | values) if repr(before.get(key)) != repr(values.get(key)))
    sides = {"before": before, "values": values}
    kept = {side: {key: held[key] for key in names if key in held} for side, held in sides.items()}
    return change(op, name, properties=names, **kept, **more)


def lines_for(before, values, width=None, **more):
    """What stands under the heading of one update."""
    text = text_of(report(step("app/dev", update(before, values, **more))), width)
    return [line.strip() for line in text.strip().split("\n")[2:]]


def event_step(op, name, old, new, kind="aws:rds/instance:Instance", **more):
    states = {side: state and {"custom": True, **state} for side, state in (("old", old), ("new", new))}
    return {"op": op, "urn": f"urn:pulumi:dev::app::{kind}::{name}", "type": kind, **states, **more}


def read_events(*steps, preview=True, **listeners):
    """An operation in which each step begins and ends."""
    events = Events(print, lambda *_: None, preview=preview, **listeners)
    kinds = ("resourcePreEvent", "resOutputsEvent")
    events.feed(json.dumps({kind: {"metadata": each}}).encode() for each in steps for kind in kinds)
    return events
