"""A preview that Pulumi fails for `protect` still shows its plan."""

import pytest

DATA = 'db = Item("db", pulumi.ResourceOptions(protect=True), zone="{}")\nexport("db", db.uid)'


def protected_database(estate):
    estate.add_scope("data", DATA.format("a"), vault=True)
    estate.add_scope("apps", 'Item("web", db=reads("data").require_output("db"))', vault=True)
    estate.up("data/dev", "apps/dev")


@pytest.mark.parametrize(
    ("verb", "program", "words"),
    [
        ("diff", DATA.format("b"), ["REPLACE db", "forced by zone", 'zone: "a" => "b"']),
        ("deploy", "", ["DELETE  db"]),
    ],
)
def test_the_plan_is_shown_beside_the_error(prepared, verb, program, words):
    estate = prepared(protected_database)
    estate.set_program("data", program)

    run = estate.cli(f"{verb} --all")

    assert (run.code, run.statuses["data/dev"]) == (1, "failed")
    assert run.statuses["apps/dev"] != "ok"
    assert "protect" in run.steps["data/dev"]["error"]
    assert all(each in run.stdout for each in words)
    assert estate.cloud.mutations == []
