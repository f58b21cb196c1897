"""The events before a merge, on the real engine."""

import base64
import json

import pytest

from pulumi_pipeline.repository.git import Git
from tests.ci.hosts.forge import TOKEN, Answer
from tests.ci.run.support import CONFIG, on_github, on_gitlab


def test_one_comment_of_its_own_follows_the_pushes_and_others_are_left(team):
    pull = team.open({"web.txt": "first-cache"})
    marker = "<!-- pulumi-pipeline/1 plan -->"
    others = [("second", f"{marker}\nA person's copy."), ("other[bot]", "Coverage fell."), ("second", "Hm.")]
    for author, body in others:
        team.say(pull, author, body)

    first = team.preview(pull)
    team.say(pull, "other[bot]", f"> {marker}")
    team.push(pull, {"web.txt": "second-cache"})
    second = team.preview(pull)

    assert (first.code, second.code, second.report["event"]) == (0, 0, "pull-request")
    [comment] = team.ours(pull)
    assert "second-cache" in comment and "first-cache" not in comment and pull.head[:10] in comment
    assert "WARNING" not in comment and "db/dev" not in comment
    assert [each.body for each in pull.comments[:3]] == [body for _, body in others]
    assert pull.comments[-1].body == f"> {marker}" and team.repo.notes == []
    assert json.loads(second.run.files["plan.json"])["commit"] == pull.head

    late = team.job("pull_request", first.run.commit, pull, again=first)
    assert late.code == 0 and team.ours(pull) == [comment]


@on_github
def test_a_personal_token_finds_its_own_comment(team):
    team.account = "release-robot"
    pull = team.open({"web.txt": "cache"})
    team.say(pull, "other[bot]", theirs := "<!-- pulumi-pipeline/1 plan -->")

    team.preview(pull), team.preview(pull)

    assert len(team.ours(pull)) == 1 and pull.comments[0].body == theirs


@on_github
def test_a_change_to_no_step_gets_no_comment_unless_an_old_plan_shows(team):
    team.repo.write("web.txt", "old")
    team.repo.push()
    pull = team.open({"web.txt": "cache"})
    team.preview(pull)
    team.push(pull, {"web.txt": "old"})
    team.preview(pull)

    assert "No step to diff" in team.ours(pull)[0]


@on_github
@pytest.mark.parametrize("path", [".pulumi-pipeline.yaml", "tasks.py", "rules.py", ".github/workflows/a.yml"])
def test_a_change_to_what_sets_the_gates_is_called_out_first(team, path):
    repo = team.repo
    repo.write("rules.py", "")
    repo.set_tasks((repo.root / "tasks.py").read_text() + "import rules\n")
    old = (repo.root / path).read_text() if (repo.root / path).exists() else ""
    pull = team.open({path: f"{old}# Looser.\n", "web.txt": "cache", "scripts/other.py": ""})

    team.preview(pull)

    opening = team.ours(pull)[0].split("\n\n")[1]
    assert opening.startswith("> [!WARNING]") and f"gates:** `{path}`." in opening


@on_gitlab
def test_a_preview_that_fails_replaces_the_old_plan_and_keeps_its_log(team):
    pull = team.open({"web.txt": "cache"})
    team.preview(pull)
    team.push(pull, {"web.txt": "fails-in-diff"})
    failed = team.preview(pull)
    assert failed.code == 1 and "It broke" in team.ours(pull)[0]
    assert any(b"It broke" in text for name, text in failed.run.files.items() if name.endswith(".log"))

    team.push(pull, {".pulumi-pipeline.yaml": CONFIG + "needs: {web/dev: [db/dev], db/dev: [web/dev]}\n"})
    broken = team.preview(pull)
    assert broken.code == 2 and "plan.json" not in broken.run.files
    assert "There is no plan" in team.ours(pull)[0] and "[!WARNING]" in team.ours(pull)[0]


def test_a_fork_gets_no_preview_and_is_told_why(team, tmp_path):
    key = "".join(["ghp", "_", "a1B2c3D4e5F6g7H8i9J0", "k1L2m3N4o5P6q7R8"])
    pull = team.open({"web.txt": "spy"}, labels=["sandbox:dev"], is_fork=True)
    team.faults.append(["POST", "", Answer({"message": "Forbidden"}, 403), 9])
    summary = tmp_path / "summary"

    clean = team.preview(pull, env={"GITHUB_STEP_SUMMARY": str(summary), "PULUMI_BACKEND_URL": ""})
    team.push(pull, {"token.txt": key})
    leaking = team.preview(pull, env={"PULUMI_PIPELINE_TOKEN": ""})

    assert (clean.code, clean.report["event"], clean.report["reports"]) == (0, "fork", [])
    assert "comes from a fork" in clean.text and "It changes web/dev." in clean.text
    assert summary.exists() == (team.system == "github")
    assert not clean.run.files and not (team.repo.base / "environment").exists()
    assert leaking.code == 1 and "token.txt" in leaking.text and key not in leaking.text


def test_a_merge_queue_previews_its_commit_and_keeps_no_plan(team):
    pull = team.open({"web.txt": "cache"})

    queued = team.job("queue", pull.head, pull, before=team.repo.git("rev-parse", "main"))

    assert (queued.code, queued.report["event"]) == (0, "merge-queue")
    assert [each["id"] for each in queued.report["reports"][0]["steps"]] == ["web/dev"]
    assert not queued.run.files and not pull.comments


def test_no_program_gets_the_token(team):
    pull = team.open({"web.txt": "spy"})

    done = team.preview(pull, env={"GH_TOKEN": TOKEN, "OTHER": "kept"}, flags="--verbose")

    environment = (team.repo.base / "environment").read_text()
    assert done.code == 0 and "OTHER=kept" in environment and team.ours(pull)
    assert TOKEN not in environment and "GIT_CONFIG_VALUE" not in environment


@pytest.mark.parametrize(
    ("fault", "token", "advice"),
    [
        (
            ["POST", "", Answer({"message": "Forbidden"}, 403), 9],
            TOKEN,
            ("pull-requests: write", "`api` scope"),
        ),
        (["GET", "nothing", None, 0], "another-token", ("Check the token", "`api` scope")),
        (["GET", "nothing", None, 0], "", ("is not set", "is not set")),
    ],
    ids=["no permission", "wrong token", "no token"],
)
def test_a_plan_that_cannot_be_posted_is_kept_and_fails_the_check(team, fault, token, advice):
    pull = team.open({"web.txt": "cache"})
    team.faults.append(list(fault))

    done = team.preview(pull, env={"PULUMI_PIPELINE_TOKEN": token})

    assert done.code == 1 and "plan.json" in done.run.files and "Traceback" not in done.text
    assert advice[team.system == "gitlab"] in done.report["notes"][-1]


def test_a_rate_limit_and_a_passing_error_are_waited_out(team):
    pull = team.open({"web.txt": "cache"})
    status = 403 if team.system == "github" else 429
    team.faults.append(["POST", "", Answer({"message": "rate limit"}, status, {"Retry-After": 0}), 2])
    team.faults.append(["GET", "notes|comments", Answer({"message": "Bad Gateway"}, 502), 1])

    assert team.preview(pull).code == 0
    assert len(team.ours(pull)) == 1 and [fault[3] for fault in team.faults] == [0, 0]


@on_github
def test_a_label_that_names_no_stack_says_so(team):
    pull = team.open({"web.txt": "cache"}, labels=["sandbox:$(x)`"])

    done = team.preview(pull)

    assert done.code == 2 and "names no stack" in team.ours(pull)[0] and "plan.json" in done.run.files


@on_github
@pytest.mark.parametrize(
    ("env", "code", "said"),
    [
        ({"GITHUB_ACTIONS": ""}, 2, "this is neither"),
        ({"GITHUB_EVENT_NAME": "pull_request_target"}, 2, "doesn't act on the event pull_request_target"),
        ({"GITHUB_EVENT_PATH": "tasks.py"}, 2, "The event in tasks.py can't be read"),
        ({"GITHUB_RUN_ID": ""}, 2, "GITHUB_RUN_ID is not set"),
        ({"GITHUB_REF": "refs/heads/other"}, 0, "nothing to do"),
        ({"GITHUB_REF": "refs/tags/main"}, 0, "nothing to do"),
    ],
)
def test_another_event_or_branch_runs_nothing(team, env, code, said):
    done = team.on_main("manual", env=env)

    assert done.code == code and said in done.text and not team.exchanges and not done.run.files


@on_github
def test_our_git_commands_send_the_token_to_github_alone(team, monkeypatch):
    team.on_main("manual", env={"GITHUB_REF": "refs/heads/other"})
    team.repo.git("config", f"http.{team.url}/.extraheader", "Authorization: stored by the checkout")
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    for url in (team.url, team.storage):
        Git(team.repo.root).ask("ls-remote", f"{url}/example/infra")

    encoded = base64.b64encode(f"x-access-token:{TOKEN}".encode()).decode()
    assert team.authorizations == [[f"Basic {encoded}"], None]
