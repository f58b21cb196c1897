"""`history`: who ran what, as any clone reads it from the stacks' own histories."""

import json
import re
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest

from pulumi_pipeline.deployed import runs
from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.history import (
    PASS_MARK,
    UNSETTLED_MARK,
    Digests,
    RunMark,
    Update,
    cutover_stamp,
    deployer_stamp,
    read_cutover,
    read_run,
)
from pulumi_pipeline.pulumi_cli.state import history
from pulumi_pipeline.render.lines import plain
from pulumi_pipeline.render.views.history import history_lines
from tests.support.estates import two_levels

# As the releases before the run mark read a message.
OLD_STAMP = (
    r"\[pulumi-pipeline/1 program:([0-9a-f]+) config:([0-9a-f]+)(?: commit:([0-9a-f]+))?( targeted)?\]"
)
OLD_DEPLOYER = r"\[pulumi-pipeline/1 by:([^\[\]]+)\] \[pulumi-pipeline/1 program:[^\[]*$"


@pytest.mark.story
def test_another_clone_sees_each_run_with_its_steps_and_waivers(prepared):
    estate = prepared(two_levels)
    estate.write_program("network", 'Group("vpc")\nexport("cidr", "10.1")\nexport("spare", "x")')
    commit = estate.commit()
    estate.write("notes.txt", "not committed")
    deploy = estate.cli("deploy --all --allow checkout --allow rollback --why 'INC-7: [urgent] \"fix\"'")

    other = estate.clone("second")
    newest, *bare = other.cli("history --json").report["runs"]

    assert (newest["id"], newest["action"], newest["by"]) == (deploy.report["run"], "deploy", "first")
    assert (newest["commit"], newest["branch"]) == (commit, "main")
    assert [(step["id"], step["result"], step["changes"]) for step in newest["steps"]] == [
        ("network/dev", "ok", {"create": 1}),
        ("apps/dev", "ok", {}),
    ]
    # `rollback` had no objection, so nothing of it was waived.
    assert newest["waived"] == [
        {"gate": "checkout", "why": 'INC-7: [urgent] "fix"', "steps": ["apps/dev", "network/dev"]}
    ]
    assert [(run["by"], run["marked"], len(run["steps"])) for run in bare] == [(None, False, 1)] * 2
    # A first update also makes the stack's own record, which no plan counts.
    counts = {step["id"]: step["changes"] for run in bare for step in run["steps"]}
    assert counts == {"network/dev": {}, "apps/dev": {"create": 1}}
    [message] = re.findall(
        r'"message": "(.*)"', max(estate.backend.rglob("apps/dev/*.history.json")).read_text()
    )
    assert re.search(OLD_DEPLOYER, message)[1] == "first" and re.search(OLD_STAMP, message)[3] == commit


def test_a_waiver_after_the_apply_and_a_destroy_are_on_record(estate):
    estate.add_scope("network", 'Thing("main", vanishes=True)', vault=True)
    estate.deploy("--all --allow settled --why 'a known quirk'")
    estate.cli("destroy --all --yes")

    destroy, deploy = estate.cli("history --json").report["runs"]

    assert (destroy["action"], destroy["by"], destroy["waived"]) == ("destroy", "first", [])
    assert deploy["waived"] == [{"gate": "settled", "why": "a known quirk", "steps": ["network/dev"]}]
    assert (deploy["action"], deploy["steps"][0]["result"]) == ("deploy", "ok")


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("deploy --all --why because", "Add --allow GATE"),
        (f"deploy --all --allow hold --why {'x' * 501}", "over the limit"),
        ("history --limit 0", "from 1 up"),
    ],
    ids=["no waiver", "too long", "no runs"],
)
def test_wrong_usage(estate, line, message):
    run = estate.cli(line)

    assert (run.code, message in run.stderr) == (2, True)


def test_no_reason_passes_for_another_mark():
    forged = " ".join(
        [
            cutover_stamp(["db"]),
            UNSETTLED_MARK,
            deployer_stamp("eve"),
            Digests("a", "b").stamp(None, targeted=False),
        ]
    )
    mark = RunMark("0a", "deploy", "ann", {"hold": forged})
    message = mark.stamp()

    assert read_run(message) == mark
    assert not (read_cutover(message) or UNSETTLED_MARK in message or re.search(OLD_STAMP, message))
    assert read_run('[pulumi-pipeline-run/1 {"id":1}]') is None


def update(minute, run=None, result="succeeded", **more):
    time = datetime(2026, 3, 1, tzinfo=UTC) + timedelta(minutes=minute)
    return Update(kind="update", result=result, time=time, run=run and RunMark(run, "deploy", "ann"), **more)


@pytest.fixture
def read(monkeypatch):
    """`read(limit, step=history)` gives the runs of these histories, each newest first."""
    monkeypatch.setattr(runs, "check_login", lambda stack: None)
    monkeypatch.setattr(runs, "find_pulumi", lambda stack: None)

    def of(limit=20, **histories):
        inventory = SimpleNamespace(history=lambda stack: histories[stack.id])
        return runs.read_runs(inventory, [SimpleNamespace(id=step) for step in histories], limit)

    return of


def test_a_cutovers_phases_are_one_step_and_its_first_is_no_failure(read):
    first = {"result": "failed", "cutover": "the old vpc", "counts": {"replace": 1}}
    found = read(
        network=[update(9, "bb", **first), update(3, "aa", cutover="the old vpc"), update(1, "aa", **first)],
        apps=[update(10, "bb", "failed"), update(2, "aa", counts={"update": 2, "read": 1})],
    )

    assert list(map(plain, history_lines(found, 80))) == [
        "bb  2026-03-01 00:10 UTC  deploy by ann",
        "  network  first phase  1 replace",
        "    A cutover, which left the old vpc for its second phase to delete.",
        "  apps     failed       no changes",
        "",
        "aa  2026-03-01 00:03 UTC  deploy by ann",
        "  network  ok  1 replace",
        "  apps     ok  2 updates",
    ]


def test_it_reads_no_further_back_than_the_limit_needs_and_names_what_it_cannot_read(read):
    class LongHistory:
        def __iter__(self):
            yield from (update(minute, f"n{minute}") for minute in (9, 5, 4))
            raise AssertionError("It read too far.")

    def denied():
        raise StepFailed("Access denied.")
        yield

    found = read(2, network=LongHistory(), apps=[update(7, digests=Digests("a", "b"))], data=denied())

    assert [(run.steps[0].id, run.marked) for run in found.runs] == [("network", True), ("apps", True)]
    assert (found.ok, found.errors) == (False, {"data": "Access denied."})


@pytest.mark.parametrize(("busy", "commands"), [(0, 100), (1, 102)])
def test_20_runs_of_100_stacks_take_one_command_for_each_as_status_does(read, monkeypatch, busy, commands):
    """Each stack has had 40 runs, with a check and a bake. Only one that has all the newest needs more."""
    asked = []

    def entries(number):
        for age in range(40):
            minutes = age if number < busy else 100 * (age + 1) + number
            time = (datetime(2026, 3, 1, tzinfo=UTC) - timedelta(minutes=minutes)).isoformat()
            mark = RunMark(f"{number}-{age}", "deploy").stamp()
            for kind, message in (("refresh", PASS_MARK), ("refresh", PASS_MARK), ("update", mark)):
                yield {"kind": kind, "startTime": time, "result": "succeeded", "message": message}

    def ask(stack, *words):
        asked.append(stack)
        size, page = (int(word.partition("=")[2]) for word in words[-2:])
        return json.dumps(list(entries(stack))[size * (page - 1) : size * page])

    monkeypatch.setattr(history, "ask", ask)
    for name in ("check_backend_has", "full_name", "is_cloud"):
        monkeypatch.setattr(history, name, lambda stack: None)

    found = read(**{f"s{number}": history.History(number) for number in range(100)})

    assert [run.id for run in found.runs] == [f"0-{each}" if busy else f"{each}-0" for each in range(20)]
    assert len(asked) == commands
