"""Each sequence of steps that Pulumi's engine has for one resource, in the shape that 3.260 gives it."""

import json
from itertools import permutations

import pytest

from pulumi_pipeline.pulumi_cli.event_types import ENGINE_OPS
from pulumi_pipeline.pulumi_cli.operations.events import Events
from pulumi_pipeline.pulumi_cli.operations.recording import Recording
from pulumi_pipeline.render.markdown.comment import markdown
from pulumi_pipeline.steps.stack.bound_up import why_unbound
from pulumi_pipeline.steps.stack.outcomes import unplanned_changes
from tests.ci.support import report
from tests.ci.support import step as step_report
from tests.render.support import SEALED, text_of
from tests.render.support import event_step as step
from tests.render.support import read_events as read

OLD = {"id": "db-1", "inputs": {"zone": "a", "size": 1}}
NEW = {"inputs": {"zone": "b", "size": 1}}
SET_ASIDE, READ = OLD | {"delete": True}, {"id": "db-2", "external": True}
RESTORED = {"id": "db-2", "inputs": {"zone": "a", "size": 5}}
FORCED = {"keys": ["zone"]}

# Each case's steps, as an op, the old state, the new one and more; and its changes, as an op, the id, and
# whether a cutover could delay the delete.
SEQUENCES = {
    "nothing": ([("diff", OLD, OLD), ("same", OLD, OLD)], []),
    "a provider's extension": ([("extend-parameterize", None, None)], []),
    "a parallel diff": ([("diff", OLD, NEW), ("update", OLD, NEW)], [("update", "db-1", False)]),
    "create": ([("create", None, NEW)], [("create", None, False)]),
    "delete": ([("delete", OLD, None)], [("delete", "db-1", True)]),
    "create first": (
        [
            ("create-replacement", OLD, NEW, FORCED),
            ("replace", SET_ASIDE, NEW, FORCED),
            ("delete-replaced", SET_ASIDE, None),
        ],
        [("replace", "db-1", True)],
    ),
    "delete first": (
        [("delete-replaced", OLD, None), ("replace", OLD, NEW), ("create-replacement", OLD, NEW, FORCED)],
        [("replace", "db-1", False)],
    ),
    "a dependent that is gone": ([("delete-replaced", OLD, None)], [("delete", "db-1", False)]),
    "an old copy": (
        [("same", RESTORED, RESTORED), ("delete-replaced", SET_ASIDE, None)],
        [("delete", "db-1", True)],
    ),
    "an old copy, deleted early": ([("delete", SET_ASIDE, None)], [("delete", "db-1", False)]),
    "an old copy with the live id, and a replace": (
        [("create-replacement", OLD, NEW, FORCED), ("replace", OLD, NEW, FORCED)]
        + [("delete-replaced", SET_ASIDE, None)] * 2,
        [("replace", "db-1", True), ("delete", "db-1", True)],
    ),
    "an unfinished replace goes on": (
        [("replace", OLD, NEW, FORCED), ("create-replacement", OLD, NEW, FORCED)],
        [("replace", "db-1", False)],
    ),
    "an unfinished replace is dropped": (
        [("remove-pending-replace", OLD, None)],
        [("forget", "db-1", False)],
    ),
    "import and update": ([("import", None, RESTORED), ("update", RESTORED, NEW)], [("import", None, False)]),
    "import in place": (
        [
            ("import-replacement", None, RESTORED),
            ("replace", OLD, RESTORED),
            ("update", RESTORED, NEW),
            ("delete-replaced", SET_ASIDE, None),
        ],
        [("replace", "db-1", True)],
    ),
    "read": ([("refresh", READ, READ), ("read", READ, READ)], []),
    "no longer read": ([("discard", READ, None)], []),
    "now only read": ([("read", OLD, READ | {"id": "db-1"})], [("forget", "db-1", False)]),
    "another is read": (
        [("read-replacement", OLD, READ), ("replace", OLD, READ), ("delete-replaced", SET_ASIDE, None)],
        [("replace", "db-1", True)],
    ),
    "was only read": (
        [("create-replacement", READ, NEW), ("replace", READ, NEW), ("discard-replaced", READ, None)],
        [("create", None, False)],
    ),
    "a replace beside a read's old record": (
        [
            ("create-replacement", OLD, NEW, FORCED),
            ("replace", OLD, NEW, FORCED),
            ("discard-replaced", READ, None),
        ],
        [("replace", "db-1", True)],
    ),
}


def steps_of(case):
    return [step(op, "db", old, new, **dict(*more)) for op, old, new, *more in SEQUENCES[case][0]]


def text(events):
    return " ".join(text_of(report(step_report("app/prod", *events.plan().resources))).split())


def feed(*events, preview=True):
    """Each event is a kind and a step. Return the operation, and the resources that it told of."""
    ended = []
    operation = Events(print, lambda _: None, preview=preview, ended=ended.append)
    operation.feed(json.dumps({kind: {"metadata": each}}).encode() for kind, each in events)
    return operation, [f"{each.outcome} {each.name}" for each in ended]


def test_the_cases_have_each_of_the_engines_ops():
    assert {each[0] for steps, _ in SEQUENCES.values() for each in steps} == set(ENGINE_OPS)


@pytest.mark.parametrize("preview", [True, False])
@pytest.mark.parametrize("case", SEQUENCES)
def test_a_sequence_comes_to_its_changes(case, preview):
    changes = read(*steps_of(case), preview=preview).plan().resources

    assert [(each.op, each.id, each.delete_can_wait) for each in changes] == SEQUENCES[case][1]


def test_an_import_in_place_is_a_replace_in_whatever_order_its_steps_end():
    for steps in permutations(steps_of("import in place")):
        plan = read(*steps).plan()

        [change] = plan.resources
        assert (change.op, change.id, change.destructive) == ("replace", "db-1", True)
        assert (change.options, change.properties) == ({"import": "db-2"}, ("size", "zone"))
        assert [(each.op, each.id) for each in plan.all_resources] == [("replace", "db-1")]
    assert "another object is imported in its place; the old one is deleted" in text(read(*steps))


def test_an_import_has_the_id_from_its_end_and_the_secrets_of_its_start():
    begun = step("import", "db", None, {"inputs": {"password": SEALED}})
    found = {"id": "db-2", "inputs": {"password": "read-in-the-clear"}}

    events, _ = feed(("resourcePreEvent", begun), ("resOutputsEvent", step("import", "db", found, found)))

    [change] = events.plan().resources
    assert (change.options, change.values) == ({"import": "db-2"}, {"password": "[secret]"})


def test_an_import_shows_what_is_then_changed_in_the_object():
    assert "size: 5 => 1" in text(read(*steps_of("import and update")))


def test_a_renamed_dependent_that_is_deleted_first_is_one_replace():
    deleted = step("delete-replaced", "before", OLD, None)
    old = OLD | {"urn": deleted["urn"]}

    events = read(
        deleted, step("replace", "db", old, NEW), step("create-replacement", "db", old, NEW, **FORCED)
    )

    [change] = events.plan().resources
    assert (change.name, change.op, change.delete_first, change.forced_by) == (
        "db",
        "replace",
        True,
        ("zone",),
    )


@pytest.mark.parametrize("kind", ["aws:rds/instance:Instance", "pulumi:providers:aws", "pulumi:pulumi:Stack"])
def test_a_step_that_we_do_not_know_is_shown_and_destructive(kind):
    events = read(step("vaporize", "default", OLD, NEW, kind), step("same", "default", OLD, OLD, kind))

    [change] = events.plan().resources
    assert (change.op, change.destructive, change.delete_can_wait) == ("unknown", True, False)
    assert "1 unknown operation" in text(events) and "`vaporize`" in text(events)
    assert "**unknown**" in markdown(report(step_report("app/prod", change)))


def test_the_refresh_of_an_old_copy_is_no_change_of_the_live_resource():
    live, copy = step("refresh", "db", RESTORED, RESTORED), step("refresh", "db", SET_ASIDE, SET_ASIDE)
    ends = (step("same", "db", RESTORED, RESTORED), step("delete", "db", SET_ASIDE, None))

    events, _ = feed(
        *(("resourcePreEvent", each) for each in (live, copy)),
        *(("resOutputsEvent", each) for each in ends),
        preview=False,
    )

    assert events.plan().resources == ()
    assert [(each.id, each.old_copy) for each in events.plan().drift.deleted] == [("db-1", True)]


@pytest.mark.parametrize(
    ("op", "old", "more", "words"),
    [
        ("update", {"initErrors": ["0 of 3 pods are up"]}, {}, "never became ready"),
        ("replace", {"taint": True}, {"keys": ["id"]}, "it is tainted"),
        ("replace", {}, {}, "as when a replacementTrigger changes"),
        ("replace", {}, {"keys": ["provider"]}, "forced by its provider's change"),
        ("replace", {}, {"keys": ["replaceWith"]}, "forced by the option replaceWith"),
    ],
)  # fmt: skip
def test_a_change_with_no_changed_property_says_why(op, old, more, words):
    state = {"inputs": {"size": 1}}

    said = text(read(step(op, "db", state | old, state, **more)))

    assert words in said
    assert "doesn't say how" not in said


MODULE = step("update", "network", OLD, NEW, "vpc:index:Module")


def view(op, name, has_old=True, has_new=True):
    state = {"custom": False, "parent": MODULE["urn"], "inputs": {"cidr": name}}
    return step(op, name, state if has_old else None, state if has_new else None, "vpc:tf:aws_subnet")


def test_a_views_delete_is_destructive_and_cannot_wait():
    views = [
        view("delete", "gone", has_new=False),
        view("create-replacement", "moved"),
        view("replace", "moved"),
        view("delete-replaced", "moved", has_new=False),
    ]

    events, _ = feed(
        *((kind, each) for kind in ("resourcePreEvent", "resOutputsEvent") for each in (MODULE, *views))
    )

    found = [each for each in events.plan().resources if each.view_of == "network"]
    assert [(each.name, each.op) for each in found] == [("gone", "delete"), ("moved", "replace")]
    assert all(each.destructive and not each.delete_can_wait for each in found)


@pytest.mark.parametrize("exact", [False, True])
def test_the_update_of_a_module_with_views_is_said_to_be_unbound(exact):
    steps = (MODULE, view("same", "subnet"))
    events, _ = feed(*((kind, each) for kind in ("resourcePreEvent", "resOutputsEvent") for each in steps))

    assert "the provider of network" in why_unbound(None, events.plan(), Recording({}, {}), exact=exact)


def test_the_delete_of_a_planned_replace_is_within_the_plan_only_in_its_planned_order():
    early = read(steps_of("delete first")[0], preview=False).plan()

    assert unplanned_changes(read(*steps_of("delete first")).plan(), early) == ()
    assert unplanned_changes(read(*steps_of("create first")).plan(), early) == early.resources


def test_a_view_that_fails_is_not_reported_as_done():
    made, failed = view("create", "made", has_old=False), view("create", "failed", has_old=False)

    events, told = feed(
        *(("resourcePreEvent", each) for each in (MODULE, made, failed)),
        ("resOpFailedEvent", MODULE),
        ("resOutputsEvent", made),
        ("resOpFailedEvent", failed),
        preview=False,
    )

    assert [each.name for each in events.plan().resources] == ["made"]
    assert told == ["failed to update network", "created made", "failed to create failed"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_view_of_a_replaced_module_is_replaced(order):
    steps = [view("create", "a", has_old=False), view("delete", "a", has_new=False)][::order]

    assert [each.op for each in read(*steps).plan().resources] == ["replace"]
