"""Which plan a merge applies, and how it stops, on the real engine."""

import pytest

from tests.ci.hosts.forge import Answer, Review
from tests.ci.run.support import CONFIG, STEPS, on_github, on_gitlab, plan_id_in, reviewed


def stops(team, pull, reason):
    """Merge, and check that the apply stops with this reason."""
    team.merge(pull)
    done = team.apply(pull)
    assert done.code == 3 and team.repo.notes == []
    comment = team.ours(pull)[-1]
    assert "needs a person" in comment and reason in comment
    return done


@pytest.mark.parametrize("how", ["squash", "merge", "rebase"])
def test_a_merge_applies_the_approved_plan_and_posts_the_result(team, how):
    pull = team.open({"web.txt": "cache"})
    team.preview(pull)
    team.approve(pull, "early")
    team.push(pull, {"db.txt": "table"})
    team.preview(pull)
    team.approve(pull)
    team.repo.write("README.md", "Meanwhile.")
    team.repo.push()
    team.merge(pull, how)

    done = team.apply(pull)

    assert done.code == 0 and sorted(team.repo.notes) == ["cache", "table"]
    plan, result = team.ours(pull)
    assert "Diff done" in plan and "Deploy done" in result
    assert "approved by `second`." in result and "early" not in result


@on_github
def test_an_edit_that_a_later_commit_takes_back_is_no_change(team):
    pull = team.open({"web.txt": "cache", "db.txt": "table"})
    team.push(pull, {"db.txt": ""})
    team.preview(pull)
    team.merge(pull, "rebase")

    assert team.apply(pull).code == 0 and team.repo.notes == ["cache"]


def test_with_no_approval_the_merge_takes_its_place(team):
    pull = team.open({"web.txt": "cache"})
    team.preview(pull)
    team.merge(pull)

    assert team.apply(pull).code == 0 and team.repo.notes == ["cache"]


def test_a_stale_plan_stops_until_a_person_gives_the_new_plans_id(team):
    pull = reviewed(team, {"web.txt": "cache"})
    team.push(pull, {"web.txt": "cache extra"})
    team.preview(pull)

    stopped = stops(team, pull, "would now do more than was reviewed")

    plan = plan_id_in(team.ours(pull)[-1])
    assert plan == stopped.report["plan"] and "extra" in team.ours(pull)[-1]
    for wrong in (plan[:-12] + "0" * 12, "9" + plan, "$(x)"):
        refused = team.on_main("manual", plan=wrong)
        assert refused.code == 2 and "no plan with the id" in refused.text and team.repo.notes == []
    assert team.on_main("manual", plan=plan).code == 0 and team.repo.notes == ["cache", "extra"]
    assert len(team.ours(pull)) == 2 and "approved by `third`" in team.ours(pull)[-1]


def test_a_plan_made_after_the_approval_is_not_applied(team):
    pull = team.open({"web.txt": "cache"})
    team.preview(pull)
    # The older plan would cover this commit, but the approval isn't of that one.
    team.push(pull, {"README.md": "More."})
    team.approve(pull)
    team.preview(pull)

    stops(team, pull, "was made after the approval")


def test_a_preview_run_again_after_the_approval_adds_nothing(team):
    team.repo.write("../notes", "extra\n")
    pull = team.open({"web.txt": "cache extra"})
    team.preview(pull)
    last = team.preview(pull)
    team.approve(pull)
    team.repo.write("../notes", "")
    assert "extra" in team.preview(pull, again=last).text

    # GitHub replaces the artifact, and GitLab keeps both.
    stops(team, pull, "run again after the approval" if team.system == "github" else "The plan is stale")


def test_an_expired_plan_stops(team):
    pull = reviewed(team, {"web.txt": "cache"})
    for run in team.runs.values():
        run.is_expired = True

    stops(team, pull, "or it has expired")


@on_github
def test_a_step_changed_after_the_approval_stops_the_whole_plan(team):
    pull = reviewed(team, {"web.txt": "cache"})
    team.push(pull, {"db.txt": "table"})

    done = stops(team, pull, "also changes db/dev")

    assert [each["id"] for each in done.report["reports"][0]["steps"]] == ["db/dev", "web/dev"]


@on_gitlab
def test_gates_changed_after_the_approval_stop_it_and_a_harmless_push_does_not(team):
    team.gives_approved_at = False
    loosened = reviewed(team, {"web.txt": "cache"})
    team.push(loosened, {".pulumi-pipeline.yaml": CONFIG + "replaceable_types: ['*']\n"})
    stops(team, loosened, "changed after the approval: `.pulumi-pipeline.yaml`")

    harmless = reviewed(team, {"db.txt": "table", ".pulumi-pipeline.yaml": CONFIG})
    team.push(harmless, {"README.md": "More."})
    team.merge(harmless)
    assert team.apply(harmless).code == 0 and team.repo.notes == ["table"]


@on_github
def test_gates_changed_by_the_branch_that_it_was_stacked_on_stop_it(team):
    below = team.open({".pulumi-pipeline.yaml": CONFIG + "replaceable_types: ['*']\n"})
    pull = team.open({"web.txt": "cache"}, onto=below.branch)
    team.preview(pull)
    team.approve(pull)
    assert "WARNING" not in team.ours(pull)[0]
    pull.target = "main"

    stops(team, pull, "changed after the approval: `.pulumi-pipeline.yaml`")


@on_github
@pytest.mark.parametrize("who", ["outsider", "too-late", "took-it-back"])
def test_an_approval_that_github_would_not_count_approves_no_newer_plan(team, who):
    pull = reviewed(team, {"web.txt": "cache"})
    team.push(pull, {"web.txt": "cache extra"})
    team.preview(pull)
    if who != "too-late":
        team.approve(pull, who)
    if who == "took-it-back":
        pull.reviews.append(Review(who, pull.head, team.now(), "CHANGES_REQUESTED"))
    pull.reviews.append(Review("second", pull.head, team.now(), "COMMENTED"))
    team.merge(pull)
    team.approve(pull, "too-late")

    assert team.apply(pull).code == 3 and team.repo.notes == []


@on_github
def test_neither_a_fork_nor_another_pull_request_supplies_the_plan(team):
    pull = team.open({"web.txt": "cache"})
    planted = team.preview(pull).run
    planted.pull = team.open({"README.md": ""}, is_fork=True)
    twin = team.open({"README.md": ""})
    twin.pushes = pull.pushes
    team.preview(twin)
    team.approve(pull)

    stops(team, pull, "No plan of")


@on_gitlab
@pytest.mark.parametrize("case", ["fork", "failed", "newer release"])
def test_a_plan_that_cannot_be_used_stops(team, case):
    pull = team.open({"web.txt": "fails-in-diff" if case == "failed" else "cache"}, is_fork=case == "fork")
    files = team.preview(pull).run.files
    if case == "newer release":
        files["plan.json"] = files["plan.json"].replace(b'"version": 1', b'"version": 2')
    team.approve(pull)

    stops(team, pull, case)


def test_a_direct_push_stops_only_if_it_changes_a_step(team):
    for path, code in (("README.md", 0), ("web.txt", 3)):
        before = team.repo.git("rev-parse", "main")
        team.repo.write(path, "cache")
        team.repo.push()
        done = team.on_main("push", before=before)
        assert done.code == code and team.repo.notes == []

    assert "was pushed with no review" in done.text and plan_id_in(done.report["notes"][-1])


@on_github
def test_a_step_that_was_deferred_at_review_waits_for_its_own(team):
    more = """
    made = step("value", "dev")(lambda context: "x")
    user = step("user", "dev", made, actions=["diff", "deploy"])(lambda context, value: note("used"))
    ns = namespace(steps=[made, user, """
    team.repo.define(STEPS.replace("ns = namespace(steps=[", more))
    pull = reviewed(team, {"web.txt": "cache", "tasks.py": (team.repo.root / "tasks.py").read_text() + "#\n"})
    team.merge(pull)

    done = team.apply(pull)

    assert done.code == 3 and team.repo.notes == ["cache"]
    assert "couldn't preview user/dev" in team.ours(pull)[-1]


@pytest.mark.parametrize(("program", "code"), [("cache", 0), ("fails-in-deploy", 1)])
def test_a_result_that_cannot_be_posted_fails_no_apply_and_hides_no_failure(team, program, code):
    pull = reviewed(team, {"web.txt": program})
    team.merge(pull)
    team.faults.append(["POST", "", Answer({"message": "Forbidden"}, 403), 9])

    done = team.apply(pull)

    assert done.code == code and "The result wasn't posted" in done.text and len(team.ours(pull)) == 1


def test_approvals_that_cannot_be_read_are_not_taken_for_none(team):
    pull = reviewed(team, {"web.txt": "cache"})
    team.merge(pull)
    team.faults.append(["GET", "reviews|approvals", Answer({"message": "Forbidden"}, 403), 9])

    done = team.apply(pull)

    assert done.code == 2 and "403" in done.text and team.repo.notes == []


@on_gitlab
def test_another_gates_refusal_is_not_taken_for_a_stale_plan(team):
    freeze = 'ns = namespace(gates=[gate("freeze")(lambda plan: ["It is Friday."])], '
    team.repo.define(STEPS.replace("ns = namespace(", freeze))
    pull = reviewed(team, {"web.txt": "cache"})
    team.merge(pull)

    done = team.apply(pull)

    assert done.code == 3 and done.report["plan"] is None and team.repo.notes == []
    assert "It is Friday" in team.ours(pull)[-1] and "needs a person" not in team.ours(pull)[-1]
    # The schedule finds no plan that has only Python steps.
    assert "Nothing tries it again" in team.ours(pull)[-1]
