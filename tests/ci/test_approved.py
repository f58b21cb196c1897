import json

import msgspec
import pytest

from pulumi_pipeline.commands import report_files
from pulumi_pipeline.commands.report_files import read_report
from pulumi_pipeline.gates.approved import objections
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.report import OutputChanges
from tests.ci.support import STORED_REPORT, change, problems, set_steps, step
from tests.support.estates import two_levels


def said(reviewed, now):
    return " ".join(objection.reason for objection in objections(reviewed, now))


def update(**values):
    return change("update", values=values)


@pytest.mark.parametrize(
    ("reviewed", "now"),
    [
        (update(a=1), None),
        (update(a=1, b=2), update(a=1)),
        (change("replace", values={"a": 1, "b": 2}), update(a=1)),
        (change("replace", delete_first=True), change("replace")),
        (change("create", values={"a": 1, "b": 2}), update(a=1)),
        (change("create", values={"a": "[unknown]"}), change("create")),
        (change("delete", possible=True), change("delete")),
        (update(a="[unknown]"), update(a={"any": ["thing"]})),
        (update(a="[secret]"), update(a="[secret]")),
        (update(a={"id": ["[unknown]"], "n": 1}), update(a={"id": ["x"], "n": 1})),
    ],
)
def test_the_same_or_less_passes(reviewed, now):
    assert said(step("a/dev", reviewed), step("a/dev", *filter(None, [now]))) == ""


@pytest.mark.parametrize(
    ("reviewed", "now", "reason"),
    [
        (update(a=1), change("create", "other"), "create other"),
        (update(a=1), change("replace", values={"a": 1}), "where the review showed update"),
        (change("replace"), change("delete"), "where the review showed replace"),
        (change("replace"), change("replace", delete_first=True), "deleted before its replacement"),
        (update(a=1), update(a=1, b=2), "also changes b"),
        (update(a=1), update(a=2), "another value of a"),
        (update(a=1), update(a=True), "another value of a"),
        (update(a=1), update(a="[unknown]"), "another value of a"),
        (update(a=1), update(a="[secret]"), "another value of a"),
        (update(a=1), change("update", properties=("a",)), "another value of a"),
        (update(a={"id": "[unknown]", "n": 1}), update(a={"id": "x", "n": 2}), "another value of a"),
        (update(a=["[unknown]"]), update(a=["x", "y"]), "another value of a"),
        (change("create", values={"encrypted": True}), change("create"), "now without encrypted"),
    ],
)
def test_more_is_refused(reviewed, now, reason):
    assert reason in said(step("a/dev", reviewed), step("a/dev", now))


def test_outputs_and_a_new_stack_are_held_to_the_review():
    def exporting(**values):
        return step(outputs=OutputChanges(added=tuple(values), values=values))

    assert said(exporting(id="[unknown]", n=1), exporting(id="x")) == ""
    assert "output n has another value" in said(exporting(n=1), exporting(n=2))
    assert "output m is added" in said(exporting(n=1), exporting(m=1))
    assert "output n is removed" in said(step(), step(outputs=OutputChanges(removed=("n",))))
    assert "would be created" in said(step(), step(new_stack_in="file:///state"))


@pytest.mark.parametrize("status", ["deferred", "failed", "cancelled"])
def test_a_step_that_nobody_saw_is_not_approved(status):
    assert f"was {status} at review" in said(step(status=status), step())


def test_a_step_runs_with_no_diff_only_if_the_review_showed_it_so():
    blind = step(previewed=False)

    assert said(step(previewed=False, status="skipped", no_action=True), blind) == ""
    assert said(blind, blind) == said(step(), step(previewed=False, status="deferred")) == ""
    assert "with no diff" in said(step(), blind)
    assert "with no diff" in said(step(previewed=False, status="skipped", reason="Nothing changes."), blind)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-16-be"])
def test_a_stored_report_of_schema_1_opens_whole(tmp_path, encoding):
    stored = STORED_REPORT.read_text()
    (tmp_path / "plan.json").write_bytes(stored.replace("\n", "\r\n").encode(encoding))

    def holds(now, then):
        if isinstance(then, dict):
            return all(key in now and holds(now[key], value) for key, value in then.items())
        return len(now) == len(then) and all(map(holds, now, then)) if isinstance(then, list) else now == then

    assert holds(msgspec.to_builtins(read_report(str(tmp_path / "plan.json"))), json.loads(stored))
    assert problems("report", json.loads(stored)) == []


ONE = {"id": "a/dev", "scope": "a", "stack": "dev", "status": "ok"}
WHOLE = {"schema": 1, "action": "diff", "ok": True, "steps": [ONE]}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "not valid JSON"),
        (json.dumps(WHOLE)[:-9], "not valid JSON"),
        ("[]", "not a report"),
        ("[" * 100_000, "nests deeper"),
        (json.dumps(WHOLE | {"schema": 2}), "newer release"),
        (json.dumps({"schema": 1, "action": "diff", "ok": True}), "`steps`"),
        (json.dumps(WHOLE | {"steps": [ONE | {"status": "fine"}]}), "steps[0].status"),
        (json.dumps(WHOLE | {"steps": [ONE, ONE]}), "a/dev more than once"),
        (json.dumps(WHOLE | {"action": "\ud800"}), "not a report"),
        (" " * (2 << 20), "larger than the limit"),
    ],
    ids=lambda value: value[:12],
)
def test_a_bad_report_is_named_with_its_cause(tmp_path, monkeypatch, content, cause):
    monkeypatch.setattr(report_files, "MAX_REPORT_BYTES", 1 << 20)
    (tmp_path / "plan.json").write_text(content)

    with pytest.raises(PipelineError) as caught:
        read_report(str(tmp_path / "plan.json"))

    assert "plan.json" in caught.value.message and cause in caught.value.message


def test_a_deferred_step_stops_the_run_until_it_is_left_out(repo):
    set_steps(
        repo,
        """
        @step("token", "dev")
        def token(context):
            return "made"

        steps = [token, file_step("file", "dev", "token.txt", str, token)]
        """,
    )
    assert repo.inv("diff --stack dev --report plan.json --json").statuses["file/dev"] == "deferred"

    whole = repo.inv("deploy --approved plan.json --report done.json --json")
    handed_off = repo.inv("ci --for github --approved plan.json")
    narrowed = repo.inv("deploy --approved plan.json --step token/dev --json")

    assert whole.code == 3 and whole.refused_by == {"approved"}
    assert not any(each["applied"] for each in whole.steps.values())
    assert handed_off.code == 2 and "file/dev was deferred at review" in handed_off.stderr
    assert narrowed.statuses == {"token/dev": "ok"}
    assert "this one is of a deploy" in repo.inv("deploy --approved done.json").stderr
    assert "can't be waived" in repo.inv("deploy --approved plan.json --allow approved").stderr


def test_a_python_step_runs_unless_the_review_showed_it_left_out(prepared):
    estate = prepared(two_levels)
    set_steps(
        estate,
        """
        steps = [
            step("announce", "dev")(lambda context: None),
            step("migrate", "dev", needs=["apps/dev"])(lambda context: None),
        ]
        """,
    )
    review = estate.cli("diff --step network/dev --step announce/dev --downstream --report plan.json")
    assert review.statuses["announce/dev"] == review.statuses["migrate/dev"] == "skipped"

    handed_off = estate.cli("ci --for github --approved plan.json").report["waves"]
    applied = estate.cli("deploy --approved plan.json")

    in_jobs = {name for wave in handed_off for job in wave["include"] for name in job["steps"]}
    assert in_jobs == {"announce/dev", "network/dev"}
    assert in_jobs == {name for name, each in applied.steps.items() if each["status"] == "ok"}
    assert applied.steps["announce/dev"]["applied"]


NETWORK = """
    import os
    main = Thing("main", zone="{zone}")
    export("vpc", main.id)
    export("login", {{"user": "admin", "word": pulumi.Output.secret(os.environ["WORD"])}})
"""
APP = """
    network = reads("network")
    Thing("server", vpc=network.get_output("vpc"), login=network.get_output("login"), size={size})
"""


def test_a_reviewed_plan_is_applied_across_two_levels_and_nothing_more_is(estate):
    words = ["-".join([which, "hidden", "word"]) for which in ("first", "second", "third")]
    estate.add_scope("network", NETWORK.format(zone="a"), stacks=["prod"], vault=True)
    estate.add_scope("app", APP.format(size=1), stacks=["prod"], vault=True)
    estate.configure(protected_stacks=["*/prod"])
    plan = estate.root / "plan.json"

    def review(selection, word):
        run = estate.inv(f"diff {selection} --report plan.md --report plan.json", env={"WORD": word})
        assert run.code == 0 and problems("report", run.report) == []
        assert word not in plan.read_text() + plan.with_suffix(".md").read_text() + run.text
        return run

    def apply(word):
        run = estate.inv("deploy --approved plan.json", env={"WORD": word})
        assert problems("report", run.report) == []
        return run

    review("--all", words[0])
    created = apply(words[0])
    assert created.code == 0 and not created.gates_that("waived")
    assert estate.cloud.objects == {"network/prod/main", "app/prod/server"}

    estate.write(".git/info/exclude", "plan.*\n")
    estate.push("Add the keys")
    estate.write_program("network", NETWORK.format(zone="b"))
    reviewed = review("--changed --downstream", words[1])
    assert reviewed.operations("network/prod") == {"main": "replace"}
    assert reviewed.steps["app/prod"]["resources"][0]["values"]["vpc"] == "[unknown]"

    estate.set_program("app", APP.format(size=2))
    estate.cloud.forget_calls()
    stale = apply(words[1])
    assert stale.code == 3 and stale.refused_by == {"approved"}
    assert "server" in stale.reasons("approved") and "size" in stale.reasons("approved")
    assert estate.cloud.mutations == []

    estate.set_program("app", APP.format(size=1))
    applied = apply(words[2])
    assert applied.code == 0 and not applied.gates_that("waived")
    assert estate.cloud["network/prod/main"]["zone"] == "b"
    assert estate.cloud["app/prod/server"]["login"]["word"] == words[2]
