"""Event logs of Pulumi 3.260 with terraform-provider-aws 6.46, and events with a provider's detailed diff.

The logs in `aws/` are of previews against moto, less their debug messages and the bridge's private state.
Each resource is named for what happens to it. `changes-digest.json` is from the same preview's `--json`.
"""

import json
from pathlib import Path

import pytest

from pulumi_pipeline.model.property_paths import path_text
from pulumi_pipeline.pulumi_cli.operations.events import Events
from pulumi_pipeline.render.plan.differences import differences_of
from tests.ci.support import report, step
from tests.render.differential import assert_same_as_pulumi
from tests.render.support import SEALED, event_step, read_events, text_of

LOGS = Path(__file__).with_name("aws")
ACCOUNT = "".join(str(digit % 10) for digit in range(1, 13))


def plan_of(name):
    events = Events(print, lambda _: None, preview=True)
    events.feed((LOGS / f"{name}.jsonl").read_bytes().replace(b"<account>", ACCOUNT.encode()).splitlines())
    assert events.complete and not events.unreadable
    return events.plan()


def rows(changes, name):
    [change] = (each for each in changes if each.name == name)
    return [
        f"{each.sign} {path_text(each.place.path)} {' => '.join(filter(None, (each.old, each.new)))}".strip()
        for each in differences_of(change)
    ]


def rule(sign, at, port, cidr="10.0.0.0/8"):
    values = {"cidrBlocks": f'["{cidr}"]', "fromPort": port, "protocol": '"tcp"', "toPort": port}
    return [f"{sign} ingresses[{at}].{key} {value}" for key, value in values.items()]


def test_the_plan_has_what_bare_pulumi_shows():
    changes = plan_of("changes").resources

    assert len(changes) == 27
    assert_same_as_pulumi(json.loads((LOGS / "changes-digest.json").read_text()), changes)


@pytest.mark.parametrize(
    ("name", "expected"),
    [
        ("one-tag", ['~ tags.env "dev" => "prod"', '~ tagsAll.env "dev" => "prod"']),
        ("tag-added", ['+ tags.cost "4410"', '+ tagsAll.cost "4410"']),
        ("tag-removed", ['- tags.cost "4410"', '- tagsAll.cost "4410"']),
        ("default-tags", ['~ tagsAll.org "a" => "b"']),
        ("rule-added", rule("+", 0, 22)),
        ("rule-removed", rule("-", 1, 80)),
        ("range-added", ['+ ingresses[0].cidrBlocks[1] "0.0.0.0/0"']),
        ("action-added", ['+ policy.Statement[0].Action[2] "iam:*"']),
        ("input-removed", ["- retentionInDays 7"]),
        ("nested", ["~ pointInTimeRecovery.enabled false => true"]),
        ("adopted", ['+ import "by-hand"', '+ name "by-hand"', "~ retentionInDays 7 => 14"]),
    ],
)
def test_a_change_shows_what_changes_and_no_more(name, expected):
    assert rows(plan_of("changes").resources, name) == expected


def test_a_protected_resource_that_is_pointed_at_a_restored_object_loses_the_old_one():
    [change] = (each for each in plan_of("changes").resources if each.name == "restored")

    assert (change.op, change.id, change.destructive) == ("replace", "orders", True)
    assert change.options == {"import": "orders-restored"}


def test_a_secret_tag_is_masked_in_the_map_that_the_provider_computes():
    assert b"first-pin-value" in (LOGS / "changes.jsonl").read_bytes()
    assert "pin-value" not in repr(plan_of("changes").resources)


def test_only_the_names_that_the_provider_made_up_are_marked():
    changes = plan_of("changes").resources

    text = text_of(report(step("network/dev", *changes)))

    assert {each.name for each in changes if each.autonamed} >= {"created", "triggered"}
    assert [line.split('"')[-2][:-8] for line in text.split("\n") if "(generated)" in line] == [
        "triggered",
        "created",
    ]


@pytest.mark.parametrize(
    ("name", "added"),
    [
        ("drift-before", (0, 22, "0.0.0.0/0")),
        ("drift-after", (1, 8080)),
        ("drift-range", (1, 443, "192.168.0.0/16")),
    ],
)
def test_a_rule_that_was_added_by_hand_is_one_rule_added_and_its_repair_one_removed(name, added):
    plan = plan_of("drift")

    assert rows(plan.drift.changed, name) == rule("+", *added)
    assert rows(plan.resources, name) == rule("-", *added)


def test_drift_has_each_tag_that_was_changed_by_hand_and_no_untouched_resource():
    drift = plan_of("drift").drift

    assert {'+ tags.by "hand"', '~ tags.env "dev" => "prod"'} < set(rows(drift.changed, "drift-tags"))
    assert [each.name for each in drift.deleted] == ["drift-deleted"]
    assert all(each.name.startswith("drift-") for each in drift.changed)


@pytest.mark.parametrize(
    ("inputs", "paths"),
    [
        ({"name": "web-1a2b3c4", "image": "web-1a2b3c4"}, ["name"]),
        ({"metadata": {"name": "web-1a2b3c4d"}}, ["metadata.name"]),
        ({"bucket": "dev-web-x9", "acl": "private", "__defaults": ["bucket", "acl"]}, ["bucket"]),
        ({"name": "web-1a2b3c4", "__defaults": []}, []),
        ({"name": "web-server"}, []),
    ],
)
def test_a_generated_name_is_known_by_the_providers_word_or_by_pulumis_pattern(inputs, paths):
    [change] = read_events(event_step("create", "web", None, {"inputs": inputs})).plan().resources

    assert list(change.autonamed) == paths


def updated(old, held, new, **paths):
    """One update. `paths` are the provider's, under each kind of difference."""
    diff = {path: {"diffKind": kind} for kind, each in paths.items() for path in each}
    old, new = {"inputs": old, "outputs": held}, {"inputs": new}
    return rows(read_events(event_step("update", "db", old, new, detailedDiff=diff)).plan().resources, "db")


def test_a_computed_map_changes_only_where_the_provider_says_though_it_previews_no_value():
    held = {"tagsAll": {"env": "dev", "team": "shop", "cost": "1"}}

    assert updated({}, held, {}, update=["tagsAll.env"], delete=["tagsAll.cost"], add=["tagsAll.by"]) == [
        '~ tagsAll.env "dev" => [unknown]',
        "+ tagsAll.by [unknown]",
        '- tagsAll.cost "1"',
    ]


def test_what_the_cloud_changed_is_shown_beside_what_the_program_changes_and_no_default_is():
    def spec(replicas, image, **defaults):
        return {"spec": {"replicas": replicas, "containers": [{"image": image, **defaults}], **defaults}}

    held = spec(1, "by-hand", policy="Always")

    assert updated(
        spec(1, "v1"), held, spec(2, "v1"), update=["spec.replicas", "spec.containers[0].image"]
    ) == [
        "~ spec.replicas 1 => 2",
        '~ spec.containers[0].image "by-hand" => "v1"',
    ]


def test_an_output_never_shows_what_the_input_keeps_secret():
    given = {"env": [{"name": "KEY", "value": SEALED}]}
    held = {"env": [{"name": "KEY", "value": "in-the-clear"}, {"name": "MORE", "value": "1"}]}

    found = updated(given, held, given, delete=["env[1]"])

    assert "in-the-clear" not in str(found) and "MORE" in str(found)
