"""Events of the kinds that real cloud providers give, which the folder cloud can't."""

import json

import pytest

from pulumi_pipeline.model.report import Drift
from pulumi_pipeline.pulumi_cli.event_types import REFERENCE_TYPE
from pulumi_pipeline.pulumi_cli.operations.drift import set_ignored_apart
from pulumi_pipeline.pulumi_cli.operations.events import Events
from tests.render.support import SEALED, update
from tests.render.support import event_step as step
from tests.render.support import read_events as read


def refreshed(name, now, **more):
    inputs = {"size": 1, "metadata": {"name": "db"}, "tags": None}
    before = {"size": 1, "metadata": {"name": "db", "version": "7"}, "restorable": "noon", "port": 1}
    return step("refresh", name, {"inputs": inputs, "outputs": before}, {"outputs": before | now}, **more)


def test_computed_outputs_that_move_by_themselves_are_not_drift():
    events = read(
        refreshed("quiet", {"restorable": "later", "metadata": {"name": "db", "version": "8"}, "tags": {}}),
        refreshed("resized", {"restorable": "later", "size": 2}),
        refreshed("told", {"port": 2}, diffs=["port"]),
    )

    assert [(each.name, each.properties) for each in events.plan().drift.changed] == [
        ("resized", ("size",)),
        ("told", ("port",)),
    ]


def test_a_reference_keeps_its_name_where_pulumi_masks_part_of_it():
    new = {
        "id": "acme/postgres/dev",
        "inputs": {"name": "acme/[secret]/dev"},
        "outputs": {"outputs": {"a": 1}},
    }

    assert read(step("read", "db", None, new, REFERENCE_TYPE)).reads == {"acme/postgres/dev": {"a": 1}}


def test_a_replace_says_what_forces_it_and_whether_the_old_one_goes_first():
    old, new = {"inputs": {"zone": "a", "size": 1}}, {"inputs": {"zone": "b", "size": 2}}
    events = read(
        step("delete-replaced", "first", old, None),
        step("replace", "first", old, new, keys=["zone"]),
        step("create-replacement", "last", old, new, keys=["zone"]),
        step("replace", "last", old, new, keys=["zone"]),
        step("delete-replaced", "last", old, None),
    )

    assert [(each.op, each.forced_by, each.delete_first) for each in events.plan().resources] == [
        ("replace", ("zone",), True),
        ("replace", ("zone",), False),
    ]


def test_only_a_bump_of_the_version_is_marked_as_one():
    provider, old = "pulumi:providers:aws", {"inputs": {"version": "6.1.0", "region": "a"}}
    events = read(
        step("update", "bumped", old, {"inputs": {"version": "6.2.0", "region": "a"}}, provider),
        step("update", "moved", old, {"inputs": {"version": "6.2.0", "region": "b"}}, provider),
    )

    assert [(each.name, each.version_only) for each in events.plan().resources] == [
        ("bumped", True),
        ("moved", False),
    ]


def test_only_the_traceback_of_pulumis_own_interrupt_is_left_out():
    start = ["Traceback (most recent call last):", '  File "main.py", line 1']
    interrupt = [*start, "KeyboardInterrupt"]
    printed = [
        "hello",
        *interrupt,
        "During handling of the above exception:",
        *interrupt,
        *start,
        "ValueError",
    ]
    said = []

    Events(said.append, print, preview=True).feed(
        json.dumps({"diagnosticEvent": {"severity": "info#err", "message": f"{line}\n"}}).encode()
        for line in printed
    )

    assert said == ["hello", *start, "ValueError"]


def test_a_secret_that_shifts_in_a_list_masks_its_old_text_and_no_other():
    def env(**variables):
        return {"inputs": {"env": [{"name": name, "value": value} for name, value in variables.items()]}}

    old, new = env(KEY="was-plain", SIZE="1", OLD=SEALED), env(NEW="0", SIZE="2", OLD=SEALED, KEY=SEALED)

    (change,) = read(step("update", "app", old, new)).plan().resources

    assert [each["value"] for each in change.before["env"]] == ["[secret]", "1", "[secret]"]


def test_drift_masks_a_secret_that_the_cloud_reads_back_in_the_clear():
    old = {"inputs": {"key": SEALED}, "outputs": {"key": SEALED}}
    new = {"inputs": {"key": "by-hand"}, "outputs": {"key": "by-hand"}}

    (change,) = read(step("refresh", "db", old, new, diffs=["key"])).plan().drift.changed

    assert change.before == change.values == {"key": "[secret]"}


@pytest.mark.parametrize(
    ("paths", "drifted", "ignored"),
    [
        ([], ["rules", "tags"], []),
        (["*"], [], ["rules", "tags"]),
        (["tags", "rules[*].port"], [], ["rules", "tags"]),
        (['tags["a.b"]', "rules[0]"], ["rules", "tags"], ["tags"]),
        (['tags["a.b"]', "tags.team", "size"], ["rules"], ["tags"]),
    ],
)
def test_drift_is_split_by_the_paths_of_ignore_changes(paths, drifted, ignored):
    change = update(
        {"rules": [{"port": 1}, {"port": 2}]},
        {"rules": [{"port": 1}, {"port": 3}], "tags": {"a.b": "x", "team": "y"}},
    )

    drift = set_ignored_apart(Drift((change,)), {change.urn: paths})

    assert [name for each in drift.changed for name in each.properties] == drifted
    assert [name for each in drift.ignored for name in each.properties] == ignored


def test_an_update_that_stops_inside_a_replace_reports_what_it_really_did():
    old, new = {"inputs": {"zone": "a"}}, {"inputs": {"zone": "b"}}
    made, logical = (step(op, "db", old, new, keys=["zone"]) for op in ("create-replacement", "replace"))
    deleted = step("delete-replaced", "db", old, None)

    def done(*steps):
        return [(each.op, each.delete_first) for each in read(*steps, preview=False).plan().resources]

    assert done(made) == done(made, logical, deleted) == [("replace", False)]
    assert done(deleted, logical) == [("delete", True)]
    assert done(deleted, logical, made) == [("replace", True)]
