"""Under `--approved`, an `up` does and sets only what the review showed."""

import json
from pathlib import Path

import pytest

from tests.ci.support import STORED_REPORT
from tests.support.estates import SECRET
from tests.support.service import both_backends

NAMED = f"""
bucket = Item("bucket", password=pulumi.Output.secret("{SECRET}"))
Item("policy", document=bucket.name.apply(lambda name: f"allow {{name}}/*"))
export("bucket", bucket.name)
"""
READER = 'Item("web", source=reads("store").require_output("bucket"))'
DB = f"""
is_up = not pulumi.runtime.is_dry_run()
Item("db", {{}}, size=2, password=pulumi.Output.secret("{SECRET}" + {{}}))
"""


def review(estate):
    return estate.cli("diff --all").process.args[-1]


@both_backends
def test_generated_names_are_those_of_the_review(estate):
    estate.add_scope("store", NAMED, vault=not estate.service)
    estate.add_scope("apps", READER, vault=not estate.service)
    plan = review(estate)
    with open(plan) as file:
        text = file.read()
    name = json.loads(text)["steps"][0]["outputs"]["values"]["bucket"]

    run = estate.clone("job").cli(f"deploy --approved {plan}")

    assert run.code == 0
    assert SECRET not in text
    assert estate.cloud["store/dev/bucket"]["name"] == estate.cloud["apps/dev/web"]["source"] == name
    assert estate.cloud["store/dev/policy"]["document"] == f"allow {name}/*"
    assert [step["notes"] for step in run.steps.values()] == [[], []]


def a_database(estate):
    estate.add_scope("data", DB.format("None", '""').replace("size=2", "size=1"), vault=True)
    estate.up("data/dev")


@pytest.mark.parametrize(
    ("options", "suffix", "about_to"),
    [
        ("None", '"-other" * is_up', "set another value of password on db"),
        ("None, tier=2 + is_up", '""', "set another value of tier on db"),
        ("pulumi.ResourceOptions(retain_on_delete=is_up)", '""', "change `retainOnDelete` of db"),
    ],
    ids=["secret", "value", "retain"],
)
def test_what_only_the_up_would_set_is_not_set(prepared, options, suffix, about_to):
    estate = prepared(a_database)
    estate.set_program("data", DB.format(options, suffix))

    run = estate.cli(f"deploy --approved {review(estate)} --allow bound")

    assert (run.refused_by, estate.cloud.mutations) == ({"bound"}, [])
    assert about_to in run.reasons("bound")
    written = b"".join(estate.snapshot(estate.cache).values()).decode(errors="replace")
    assert SECRET not in run.text + written


def test_a_replace_that_proves_needless_is_no_failure(prepared):
    estate = prepared(a_database)
    program = 'Item("db", size=Item("new").uid.apply(lambda uid: 1), replace_on=["size"])'
    estate.set_program("data", program)

    run = estate.cli(f"deploy --approved {review(estate)}")

    assert (run.code, run.operations("data/dev")) == (0, {"new": "create", "db": "update"})
    assert estate.cli("list --pending --json").steps == {}


def test_a_token_that_is_new_in_each_run_and_that_changes_nothing_is_let_through(prepared):
    estate = prepared(a_database)
    options = 'pulumi.ResourceOptions(ignore_changes=["password"])'
    estate.set_program("data", "import time\n" + DB.format(options, "str(time.time_ns())"))

    run = estate.cli(f"deploy --approved {review(estate)}")

    assert (run.code, estate.cloud.mutations, run.steps["data/dev"]["notes"]) == (
        0,
        ["update data/dev/db"],
        [],
    )


def test_a_report_of_the_first_release_applies_with_options_that_it_could_not_show(prepared):
    estate = prepared(a_database)
    estate.set_program("data", DB.format("pulumi.ResourceOptions(protect=True)", '""'))
    plan = Path(review(estate))
    old_step = json.loads(STORED_REPORT.read_text())["steps"][0]
    report = json.loads(plan.read_text())
    [step] = report["steps"]
    step["resources"] = [
        {name: each[name] for name in old_step["resources"][0]} for each in step["resources"]
    ]
    plan.write_text(json.dumps(report | {"steps": [{name: step[name] for name in old_step}]}))

    assert estate.cli(f"deploy --approved {plan}").code == 0
    assert estate.cloud["data/dev/db"]["size"] == 2


def test_a_failure_is_not_buried_under_what_the_up_did_not_reach(estate):
    estate.add_scope("data", 'Item("db", size=1)\nItem("old")', vault=True)
    estate.up("data/dev")
    estate.set_program("data", 'Item("web", uses=Item("db", size=2).revision.apply(lambda _: None))')
    plan = review(estate)
    estate.cloud.fail("update data/dev/db")

    step = estate.cli(f"deploy --approved {plan}").steps["data/dev"]

    assert "the cloud refused to update" in step["error"]
    assert "expected resource operations" not in step["error"]
    assert {each["name"] for each in step["unapplied"]} == {"db", "web", "old"}
