"""What the listener shows, told of a run by hand."""

import io
from functools import partial

import pytest
from msgspec.structs import replace

from pulumi_pipeline.model.listener import ResourceEnded, question_about
from pulumi_pipeline.render.lines import plain
from pulumi_pipeline.render.terminal import progress
from pulumi_pipeline.render.terminal.ci_logs import GitHubProgress
from pulumi_pipeline.render.terminal.progress import Progress
from pulumi_pipeline.render.terminal.report import ReportView
from pulumi_pipeline.render.terminal.screen import Screen
from pulumi_pipeline.render.terminal.stakes import stakes
from tests.ci.support import change, report, step
from tests.render.support import event_step, read_events


def test_the_question_counts_what_changes_and_names_what_is_grave():
    plan = report(
        step("db/prod", change("replace", "orders", delete_first=True), protected=True),
        step("app/dev", *(change("delete", f"old-{number}") for number in range(40))),
        step("dns/prod", change("update", "zone", options={"protect": False}), protected=True),
        step("quiet/prod", protected=True),
        action="deploy",
    )

    text = "\n".join(map(plain, stakes(plan, None)))

    assert text.startswith("This changes 3 of 4 steps: db/prod (protected), dns/prod (protected), app/dev.")
    assert "REPLACE in db/prod (protected): orders (deleted first)" in text
    assert ", ".join(f"old-{number}" for number in range(40)) in text
    assert "No longer `protect` in dns/prod (protected): zone" in text
    assert question_about(plan)[0] == "Deploy 3 steps?"


def test_an_applys_count_ends_whole():
    log = io.StringIO()
    listener = Progress(Screen(log), ReportView(None))
    old = {"id": "db-1", "inputs": {"size": 1}}
    steps = [
        event_step("update", "db", old, {"inputs": {"size": 2}}),
        event_step("same", "quiet", old, old),
        event_step("same", "maybe", old, old),
        event_step("delete-replaced", "db", old | {"id": "db-0", "delete": True}, None),
    ]
    planned = [
        *read_events(*steps).plan().resources,
        replace(change("update", "maybe", possible=True), urn=steps[2]["urn"]),
        change("create", "perhaps", possible=True),
        change("move", "moved"),
    ]
    listener.planned(report(step("a/dev", *planned), action="deploy"))

    read_events(*steps, preview=False, ended=partial(listener.resource_ended, "a/dev"))

    assert [line for line in log.getvalue().splitlines() if line.startswith("[a/dev]")] == [
        "[a/dev] updated db (1/3)",
        "[a/dev] found no change in maybe (2/3)",
        "[a/dev] deleted the old db (aws:rds/instance:Instance, id db-0) (3/3)",
    ]


@pytest.mark.parametrize("kind", [Progress, GitHubProgress])
def test_a_warning_that_each_preview_gives_is_shown_once(kind):
    log = io.StringIO()
    listener = kind(Screen(log), ReportView(None))

    for number, name in enumerate(["a/dev", "a/dev", "b/dev", "c/dev"]):
        listener.say(name, "warning: the plugin is out of date\nInstall another.")
        listener.say(name, f"(node:{number}) DeprecationWarning: punycode")
        listener.say(name, "hello")
    listener.close()

    text = log.getvalue()
    assert text.count("[a/dev] warning: the plugin") == text.count("Install another.\n[") == 1
    assert (text.count("] warning"), text.count("punycode"), text.count("hello")) == (1, 1, 4)
    assert text.count("b/dev, c/dev gave the same warning as a/dev: the plugin is out of date") == 1


@pytest.mark.parametrize("kind", [Progress, GitHubProgress])
def test_a_log_gets_each_resource_a_sign_of_life_and_a_cause_at_once(kind, monkeypatch):
    log = io.StringIO()
    listener = kind(Screen(log), ReportView(None))
    made = [change("create", name) for name in ("vpc", "db", "dns")]
    listener.planned(report(step("a/dev", *made), action="deploy"))
    listener.phase("a/dev", "applying", lambda: 150)
    listener.still_running({})
    listener.resource_ended("a/dev", ResourceEnded(made[0].urn, "vpc", "created", 12))
    listener.resource_ended("a/dev", ResourceEnded(made[2].urn, "dns", "failed to create", 0, "dns: denied"))
    listener.working_on("a/dev", "create db")
    listener.step_ended(step("b/dev", status="failed", error="It broke."))
    monkeypatch.setattr(progress, "QUIET_SECONDS", 0)
    listener.still_running({})

    assert log.getvalue().partition("[a/dev] applying\n")[2].splitlines() == [
        "[a/dev] created vpc in 12s (1/3)",
        "[a/dev] failed to create dns",
        "[a/dev] dns: denied",
        "[b/dev] failed",
        "[b/dev] It broke.",
        "[a/dev] still applying after 2m30s: create db",
    ]
