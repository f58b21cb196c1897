"""How a mismatch reads, on plain values."""

import pytest

from pulumi_pipeline.goldens import Resource
from pulumi_pipeline.goldens.comparison import compare
from pulumi_pipeline.goldens.plan_text import plan_text
from pulumi_pipeline.goldens.urns import AliasSpec


def urn(path):
    return f"urn:pulumi:dev::app::{path}"


def resource(path, **options):
    return Resource(urn=urn(path), **options)


def plan(before, after):
    return plan_text(compare(before, after), "python").splitlines()


def test_the_same_resources_match():
    resources = [resource("Bucket::a", protect=True), resource("Bucket::b", inputs={"tags": [1]})]

    assert not compare(resources, resources)


def test_each_removal_and_addition_says_what_would_happen():
    before = [
        resource("Db::a", protect=True),
        resource("Disk::b", retain_on_delete=True),
        resource("Group::c", kind="component"),
        resource("Ref::d", kind="read"),
    ]
    after = [resource("Queue::e", import_id="q-1"), resource("Ref::f", kind="read")]

    assert plan(before, after) == [
        "Removed:",
        "  - Db::a (PROTECTED, would be deleted)",
        "  - Disk::b (would be left in the cloud)",
        "  - Group::c (a component)",
        "  - Ref::d (no longer read)",
        "Added:",
        "  + Queue::e (imports q-1)",
        "  + Ref::f (only read)",
    ]


def test_a_rename_with_an_alias_is_safe_and_its_other_changes_show():
    before = [resource("Db::old", protect=True)]
    after = [resource("Db::new", aliases=(urn("Db::old"),))]

    assert plan(before, after) == [
        "Renamed with an alias (safe):",
        "  = Db::old -> Db::new",
        "Options changed:",
        "  ~ Db::new",
        "      protect: true -> false",
    ]
    assert compare(before, after).dropped_protected() == []


def test_a_rename_without_an_alias_drops_a_protected_resource():
    before, after = [resource("Db::old", protect=True)], [resource("Db::new", protect=True)]

    assert plan(before, after)[1:] == [
        "  ! Db::old -> Db::new (PROTECTED)",
        '      to keep it: aliases=[pulumi.Alias(name="old")]',
    ]
    assert compare(before, after).dropped_protected() == before


def test_a_new_parent_suggests_an_alias_to_the_old_place():
    before = [resource("Db::a"), resource("Old$Disk::b", parent=urn("Old::x"))]
    after = [resource("New$Db::a", parent=urn("New::x")), resource("New$Disk::b", parent=urn("New::x"))]

    assert plan(before, after)[2::2] == [
        "      to keep it: aliases=[pulumi.Alias(parent=pulumi.ROOT_STACK_RESOURCE)]",
        f'      to keep it: aliases=["{urn("Old$Disk::b")}"]',
    ]


def test_several_renames_pair_by_likeness_and_strangers_stay_apart():
    before = [resource(f"Bucket::{name}") for name in ("assets", "backups", "xyz")]
    after = [resource(f"Bucket::{name}") for name in ("app-backups", "qqq", "web-assets")]

    result = compare(before, after)

    assert [(old.name, new.name) for old, new in result.replaced] == [
        ("assets", "web-assets"),
        ("backups", "app-backups"),
    ]
    assert [each.name for each in (*result.removed, *result.added)] == ["xyz", "qqq"]


def test_an_alias_to_a_resource_that_stays_is_not_called_safe():
    kept = resource("Db::a")

    result = compare([kept], [kept, resource("Db::b", aliases=(kept.urn,))])

    assert not result.aliased
    assert "  ! Db::b claims Db::a" in plan_text(result).splitlines()


def test_only_the_first_alias_that_exists_counts():
    kept, free = resource("Db::a"), resource("Db::b")

    result = compare([kept, free], [kept, resource("Db::c", own_aliases=(kept.urn, free.urn))])

    assert ([pair.old for pair in result.contested], result.aliased) == ([kept], [])


@pytest.mark.parametrize(("deployed", "safe"), [("site", True), ("shop", False)])
def test_a_parent_s_alias_covers_a_child_only_while_the_parent_needs_it(deployed, safe):
    parent = resource("Group::shop", own_aliases=(AliasSpec(name="site"),))
    child = resource("Group$Db::shop-db", parent=parent.urn, own_aliases=())
    old = resource("Group$Db::site-db", parent=urn(f"Group::{deployed}"), protect=True)

    result = compare([resource(f"Group::{deployed}"), old], [child, parent])

    assert result.dropped_protected() == ([] if safe else [old])


@pytest.mark.parametrize(
    ("old", "new", "risk"),
    [
        ({"import_id": "a"}, {"import_id": "b"}, " (PROTECTED, would be replaced)"),
        ({"replacement_trigger": [0]}, {"replacement_trigger": [1]}, " (PROTECTED, would be replaced)"),
        ({}, {"kind": "component"}, " (PROTECTED, would be replaced)"),
        ({}, {"import_id": "b"}, " (would be replaced, unless that is its id)"),
        ({}, {"provider": urn("Provider::p")}, " (may be replaced, if the providers' settings differ)"),
        ({"import_id": "a"}, {}, ""),
        ({}, {"replacement_trigger": 1}, ""),
    ],
)
def test_an_option_that_replaces_says_so(old, new, risk):
    before, after = [resource("Db::a", protect=True, **old)], [resource("Db::a", protect=True, **new)]

    assert plan(before, after)[:2] == ["Options changed:", f"  ~ Db::a{risk}"]
    assert compare(before, after).dropped_protected() == (before if "PROTECTED" in risk else [])


def test_turning_a_protected_resource_into_a_read_drops_it():
    managed = resource("Db::a", protect=True)

    assert compare([managed], [resource("Db::a", kind="read")]).dropped_protected() == [managed]


def test_a_renamed_provider_is_no_change_to_its_resources():
    old, new = urn("Provider::old"), urn("Provider::new")
    before = [Resource(urn=old, kind="provider"), resource("Db::a", provider=old, providers=(old,))]
    after = [
        Resource(urn=new, kind="provider", aliases=(old,)),
        resource("Db::a", provider=new, providers=(new,)),
    ]

    assert compare(before, after).changed == []


def test_inputs_differ_by_path():
    before = [resource("Db::a", inputs={"rules": [{"port": 1}], "on": 1, "script": "a\nb\n"})]
    after = [resource("Db::a", inputs={"rules": [{"port": 2}], "on": True, "script": "a\nc\n"})]

    lines = [line.strip() for line in plan(before, after)]

    assert {"inputs.on: 1 -> true", "inputs.rules[0].port: 1 -> 2", "-b", "+c"} < set(lines)


def test_a_change_at_the_end_of_a_long_input_is_in_sight():
    actions = ", ".join(f"s3:Action{number}" for number in range(60))
    before, after = ([resource("Db::a", inputs={"policy": text})] for text in (actions, f"{actions}, iam:*"))

    assert plan(before, after)[-1].endswith("s3:Action59, iam:*")
