"""What depends on the stacks' histories: merges that meet, roll-outs that wait, and drift."""

import pytest

from tests.ci.hosts.forge import Answer, Post
from tests.ci.run.support import FakeEngine, on_github, plan_id_in, reviewed


@pytest.fixture
def engine(forge, monkeypatch):
    return FakeEngine(forge.repo, monkeypatch, "app/dev", "app/prod", "other/dev")


def merged(forge, *paths):
    pull = reviewed(forge, {f"deploy/{path}.txt": "" for path in paths})
    forge.merge(pull)
    return pull


@pytest.mark.parametrize("order", ["in turn", "second first", "one push"])
def test_two_merges_at_once_are_each_applied_once(forge, engine, order):
    one = reviewed(forge, {"deploy/app/one.txt": "", "deploy/other/one.txt": ""})
    two = reviewed(forge, {"deploy/app/two.txt": ""})
    forge.merge(one), forge.merge(two)

    if order == "one push":
        done = [forge.on_main("push", before=one.before)]
    else:
        done = [forge.apply(pull) for pull in ((one, two) if order == "in turn" else (two, one))]

    assert {each.code for each in done} == {0}
    assert engine.made == {"app/dev": {"one", "two"}, "app/prod": {"one", "two"}, "other/dev": {"one"}}
    assert len(engine.deploys) == (2 if order == "in turn" else 1)
    assert all("Deploy done" in forge.ours(pull)[-1] for pull in (one, two))
    assert engine.deploys[-1].pull_requests[-1] == f"{forge.sign}2"


def test_the_schedule_finishes_a_roll_out_within_its_plan(forge, engine):
    engine.waiting = {"app/prod"}
    pull = merged(forge, "app/cache")
    assert forge.apply(pull).code == 0 and "The schedule continues" in forge.ours(pull)[-1]
    forge.repo.write("deploy/other/unreviewed.txt", "")
    forge.repo.push()

    engine.waiting = set()
    done = forge.on_main("schedule")

    assert done.code == 0 and engine.made == {"app/dev": {"cache"}, "app/prod": {"cache"}, "other/dev": set()}
    last = engine.deploys[-1]
    assert [each.id for each in last.approved.steps] == ["app/prod"] and last.approvers == ("second",)
    assert "Pending with no reviewed plan: other/dev" in done.text
    assert len(forge.ours(pull)) == 2 and "deferred" not in forge.ours(pull)[-1]
    assert any(each.expired and each.action == "destroy" for each in engine.requests)


def test_a_roll_out_that_goes_stale_stops_and_the_new_plan_is_continued_too(forge, engine):
    engine.waiting = {"app/prod"}
    pull = merged(forge, "app/cache")
    forge.apply(pull)
    forge.repo.write("deploy/app/unreviewed.txt", "")
    forge.repo.push()

    assert forge.on_main("schedule").code == 3 and engine.made["app/prod"] == set()
    assert forge.on_main("manual", plan=plan_id_in(forge.ours(pull)[-1])).code == 0
    engine.waiting = set()

    assert forge.on_main("schedule").code == 0 and engine.made["app/prod"] == {"cache", "unreviewed"}
    assert "third" in engine.deploys[-1].approvers


@on_github
def test_a_plan_that_was_only_previewed_by_hand_is_not_applied(forge, engine):
    forge.repo.write("deploy/other/unreviewed.txt", "")
    forge.repo.push()

    previewed = forge.on_main("manual")

    assert previewed.code == 0 and previewed.report["plan"] == plan_id_in(previewed.report["notes"][-1])
    assert forge.on_main("schedule").code == 0 and not engine.deploys


@on_github
def test_a_plan_is_not_good_twice(forge, engine):
    pull = merged(forge, "other/cache")
    forge.apply(pull)
    engine.made["other/dev"].clear()

    assert forge.apply(pull).code == forge.on_main("schedule").code == 0
    assert len(engine.deploys) == 1


@on_github
@pytest.mark.parametrize("evidence", ["history", "comment"])
def test_the_schedule_leaves_a_failed_apply_and_a_fix_finishes_it(forge, engine, evidence):
    engine.failing = {"app/prod", "other/dev"}
    pull = merged(forge, "app/cache", "other/cache")
    assert forge.apply(pull).code == 1
    engine.failing = set()
    if evidence == "history":
        pull.comments.clear()
    else:
        for name in ("app/prod", "other/dev"):
            engine.history[name].pop(0)

    assert "is left to a person" in forge.on_main("schedule").text and len(engine.deploys) == 1

    assert forge.apply(merged(forge, "app/fix")).code == 0
    assert engine.made["app/prod"] == {"cache", "fix"} and engine.made["other/dev"] == {"cache"}


@on_github
def test_a_failed_merge_does_not_ride_along_with_an_unrelated_one(forge, engine):
    engine.failing = {"other/dev"}
    forge.apply(merged(forge, "other/cache"))

    assert forge.apply(merged(forge, "app/cache")).code == 0
    assert {each.id for each in engine.deploys[-1].approved.steps} == {"app/dev", "app/prod"}


@on_github
@pytest.mark.parametrize("first_job", ["refused", "cancelled", "waits"])
@pytest.mark.parametrize("next_job", ["schedule", "merge"])
def test_a_python_step_runs_once_whichever_job_finishes_its_merge(forge, engine, first_job, next_job):
    forge.repo.configure(watch={"site/dev": ["deploy/site.txt"]})
    forge.repo.define('ns = namespace(steps=[step("site", "dev")(lambda context: None)])')
    pull = merged(forge, "app/cache", "site")
    engine.is_frozen, engine.waiting = first_job == "refused", {"app/prod"}
    if first_job != "cancelled":
        forge.apply(pull)
    engine.is_frozen = False

    for engine.waiting in ({"app/prod"}, set()):
        name = f"app/{len(engine.waiting)}"
        done = forge.on_main("schedule") if next_job == "schedule" else forge.apply(merged(forge, name))
        assert done.code == 0

    assert forge.apply(pull).code == 0
    assert engine.ran == ["site/dev"] and "cache" in engine.made["app/prod"]


@on_github
def test_the_reviews_of_finished_merges_are_not_fetched_again(forge, engine):
    forge.apply(merged(forge, "other/cache"))
    forge.apply(merged(forge, "../notes"))
    pull = merged(forge, "app/cache")
    forge.exchanges.clear()

    assert forge.apply(pull).code == 0

    assert [path.split("/")[-2] for _, path, *_ in forge.exchanges if path.endswith("/reviews")] == ["3"]


@on_github
def test_comments_that_cannot_be_read_fail_no_apply(forge, engine):
    merged(forge, "app/one")
    pull = merged(forge, "app/two")
    forge.faults.append(["GET", "comments", Answer({"message": "Forbidden"}, 403), 99])

    assert forge.apply(pull).code == 0 and engine.made["app/prod"] == {"one", "two"}


@on_github
def test_a_stack_changed_after_the_approval_stops_though_an_earlier_plan_has_it(forge, engine):
    engine.waiting = {"other/dev"}
    forge.apply(merged(forge, "other/cache"))
    pull = reviewed(forge, {"deploy/app/cache.txt": ""})
    forge.push(pull, {"deploy/other/unreviewed.txt": ""})
    forge.merge(pull)

    assert forge.apply(pull).code == 3 and "unreviewed" in forge.ours(pull)[-1]
    assert not any(engine.made.values())


@on_github
def test_a_merge_takes_along_those_that_wait_behind_the_one_that_it_meets(forge, engine):
    engine.waiting = {"other/dev"}
    first = reviewed(forge, {"deploy/other/one.txt": "", "deploy/app/one.txt": ""})
    second = reviewed(forge, {"deploy/other/two.txt": "", "deploy/app/two.txt": ""})
    forge.merge(first), forge.apply(first), forge.merge(second)
    engine.waiting = set()

    assert forge.apply(merged(forge, "app/three")).code == 0
    assert engine.made["other/dev"] == {"one", "two"}


@on_github
def test_a_scheduled_apply_that_fails_says_which_job_to_run(forge, engine):
    pull = merged(forge, "other/cache")
    engine.failing = {"other/dev"}
    assert forge.on_main("schedule").code == 1 and "Run the merge's own job again" in forge.ours(pull)[-1]
    engine.failing = set()

    assert forge.apply(pull).code == 0 and engine.made["other/dev"] == {"cache"}


def test_each_drifted_stack_has_one_issue_until_its_drift_has_gone(forge, engine):
    forge.issues += [Post(number, "second", "Something else.", forge.now(), "Drift") for number in (90, 91)]
    engine.drift = {"app/prod": 2222, "other/dev": 3}
    assert forge.on_main("schedule").code == 3
    first, second = forge.issues[2:]
    assert first.title == "Drift in `app/prod`" and "2222" in first.body and "other/dev" not in first.body

    engine.drift["app/prod"] = 4444
    forge.exchanges.clear()
    forge.on_main("schedule")
    assert len(forge.issues) == 4 and "4444" in first.body
    assert len([each for each in forge.exchanges if each[0] != "GET"]) == 1

    engine.drift, engine.failing = {}, {"other/dev"}
    assert forge.on_main("schedule").code == 1
    assert [each.is_open for each in forge.issues] == [True, True, False, True]

    forge.repo.git("rm", "-rq", "deploy/other")
    forge.repo.push()
    assert forge.on_main("schedule").code == 0 and not second.is_open


@on_github
def test_one_part_of_the_schedule_failing_leaves_the_others_to_run(forge, engine):
    merged(forge, "other/cache")
    engine.drift = {"app/prod": 2}
    forge.faults.append(["GET", "pulls", Answer({"message": "Forbidden"}, 403), 9])

    done = forge.on_main("schedule")

    assert done.code == 2 and "pull-requests: read" in done.text and len(forge.issues) == 1


def test_closing_destroys_the_sandbox(forge, engine):
    assert forge.close(forge.open({"README.md": ""}, labels=["sandbox:dev"])).code == 0

    [request] = engine.requests
    assert (request.action, request.sandbox) == (
        "destroy",
        {"github": "pr-1", "gitlab": "mr-1"}[forge.system],
    )


@on_github
def test_a_change_to_a_stacks_check_is_called_out(forge, engine):
    forge.repo.configure(settings={"app/*": {"verify": "sh ../../scripts/smoke.sh"}})
    pull = forge.open({"scripts/smoke.sh": "exit 0", "scripts/other.sh": ""})

    forge.preview(pull)

    assert "sets the gates:** `scripts/smoke.sh`." in forge.ours(pull)[0]
