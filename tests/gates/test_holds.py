import json
import shlex
from pathlib import Path

import pytest

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.repository import holding
from pulumi_pipeline.repository.git import Git
from pulumi_pipeline.repository.remote import origin_urls
from tests.support.cloud import wait_until

DB = "deploy --step db/dev"
HOLD = "hold --step db/dev --why 'nursing the database'"
# Teammates on other releases share these refs, so the name and the stored form may never change.
REF = "refs/pulumi-pipeline/holds/06c273a8590492d856ccb7b619a30435ea60aa19e36c086a44b9df45ed975376"
STORED = json.loads(Path(__file__).with_name("hold-version-1.json").read_text())


@pytest.fixture
def second(estate, steps):
    return estate.clone("second")


def held(estate):
    return estate.git("ls-remote", "origin", "refs/pulumi-pipeline/*").split()[1::2]


def stored(estate):
    return json.loads(estate.git("--git-dir", str(estate.origin), "log", "-1", "--format=%B", REF))


def store(estate, message):
    commit = estate.git("commit-tree", "HEAD^{tree}", "-m", message)
    estate.git("push", "-qf", "origin", f"{commit}:{REF}")


def test_a_hold_stops_everyone_else_until_it_is_released(estate, steps, second):
    assert second.inv(HOLD).code == 0
    assert held(estate) == [REF]

    for verb in ("deploy", "refresh", "destroy"):
        run = estate.cli(f"{verb} --step db/dev --yes")
        assert (run.code, run.refused_by) == (3, {"hold"})
    assert all(part in run.text for part in ("second@example.com", "nursing the database", "since 20"))
    assert second.cli(DB, env={"CI": "true"}).refused_by == {"hold"}
    diff = estate.cli("diff --step db/dev")
    assert (diff.code, "nursing the database" in diff.text) == (0, True)
    assert steps.take_ran() == []

    own = second.cli(DB)
    assert (own.code, own.gates_that("warned")) == (0, {"hold"})
    assert estate.cli(f"{DB} --allow hold").gates_that("waived") == {"hold"}
    assert second.inv("release --step db/dev").code == 0
    assert (held(estate), estate.cli(DB).code) == ([], 0)
    assert steps.take_ran() == ["db/dev"] * 3


def test_someone_elses_hold_is_neither_taken_nor_lifted_without_force(estate, second):
    second.cli(HOLD)

    taking = estate.cli("hold --stack dev --why mine")
    lifting = estate.cli("release --step db/dev")

    assert (taking.code, lifting.code, held(estate)) == (3, 3, [REF])
    assert "nursing the database" in taking.text
    assert "release --step db/dev --force" in lifting.text
    assert "second@example.com" in estate.cli("release --step db/dev --force").text
    assert held(estate) == []


def test_a_bare_release_lifts_ones_own_holds_and_no_others(estate, second):
    second.cli(HOLD)
    estate.cli("app hold dev prod --why mine")
    assert len(held(estate)) == 3

    assert estate.inv("release --force").code == 2
    assert estate.inv("release").code == 0
    assert held(estate) == [REF]


def test_of_two_people_who_both_saw_no_hold_exactly_one_wins(estate, second):
    arrived = estate.base / "arrived"
    arrived.mkdir()
    # Origin keeps each push waiting until both have passed their own leases.
    hook = estate.origin / "hooks/pre-receive"
    hook.write_text(f"#!/bin/sh\ntouch {arrived}/$$\nwhile [ -d {arrived} ]; do sleep 0.05; done\n")
    hook.chmod(0o755)

    runs = {box.root.name: box.start("pulumi-pipeline", HOLD) for box in (estate, second)}
    try:
        wait_until(lambda: len(list(arrived.iterdir())) == 2, "both pushes")
    finally:
        arrived.rename(estate.base / "gone")
    codes = {run.finish().code: person for person, run in runs.items()}

    assert codes.keys() == {0, 3}
    assert stored(estate)["who"]["name"] == codes[0]
    assert f"{codes[0]}@example.com" in runs[codes[3]].text


def test_a_host_with_no_atomic_push_still_changes_all_of_the_holds_or_none(estate, steps):
    estate.git("--git-dir", str(estate.origin), "config", "receive.advertiseAtomic", "false")
    hook = estate.origin / "hooks/update"
    hook.write_text(f'#!/bin/sh\n[ "$1" != {REF} ]\n')
    line = "hold --step db/dev --step app/dev --why mine"

    hook.chmod(0o755)
    assert (estate.cli(line).code, held(estate)) == (2, [])
    hook.chmod(0o644)
    assert (estate.cli(line).code, len(held(estate))) == (0, 2)
    hook.chmod(0o755)
    assert (estate.cli("release").code, len(held(estate))) == (2, 2)
    hook.chmod(0o644)
    assert (estate.cli("release").code, held(estate)) == (0, [])


def test_a_held_step_sets_aside_only_itself_and_what_waits_for_it(estate, steps, second):
    estate.configure(needs={"web/dev": ["db/dev"]})
    second.cli(HOLD)

    run = estate.cli("deploy --stack dev")

    assert (run.code, steps.take_ran()) == (3, ["app/dev"])
    assert run.statuses == {"app/dev": "ok", "db/dev": "refused", "web/dev": "skipped"}


def test_a_destroy_spares_what_a_held_step_needs(estate, steps, second):
    estate.configure(needs={"db/dev": ["web/dev"]})
    second.cli(HOLD)

    assert estate.cli("destroy --stack dev --yes").code == 3
    assert steps.take_ran() == ["app/dev"]


def test_a_hold_taken_during_a_run_is_seen_at_the_steps_turn(estate, steps, second):
    estate.configure(needs={"db/dev": ["app/dev"], "app/prod": ["db/dev"]})
    meanwhile = steps.during("app/dev", f"pulumi-pipeline --root {shlex.quote(str(second.root))} {HOLD}")

    run = estate.cli("deploy dev prod --parallel 1", env=meanwhile)

    assert (run.code, steps.take_ran()) == (3, ["app/dev", "web/dev"])
    assert (run.statuses["db/dev"], run.statuses["app/prod"]) == ("refused", "skipped")


def test_a_hold_taken_while_a_step_is_planned_again_still_stops_it(estate, steps, second):
    hold = f"pulumi-pipeline --root {shlex.quote(str(second.root))} {HOLD}"
    estate.configure(needs={"db/dev": ["app/dev"]})
    steps.extend(
        "def while_planning(context):\n"
        "    if (context.root.parent / 'ran').exists():\n"
        f"        context.run({hold!r})\n"
    )

    run = estate.cli(DB)

    assert (run.refused_by, steps.take_ran()) == ({"hold"}, ["app/dev"])


def test_an_origin_that_goes_away_during_a_run_stops_it(estate, steps):
    run = estate.cli("deploy dev --parallel 1", env=steps.during("app/dev", "mv ../origin.git ../moved"))

    assert (run.refused_by, steps.take_ran()) == ({"hold"}, ["app/dev"])
    diff = estate.cli("diff --step db/dev")
    assert (diff.code, "holds can't be read" in diff.text) == (0, True)


def test_a_hold_expires_and_can_then_be_taken(estate, steps, second):
    second.cli(f"{HOLD} --until 4h")
    assert "until" in estate.cli(DB).reasons("hold")
    second.cli(f"{HOLD} --until 1ms")

    assert estate.cli(DB).code == 0
    assert estate.cli("hold --step db/dev --why mine").code == 0
    assert stored(estate)["why"] == "mine"


def test_a_version_1_hold_still_opens_and_is_what_we_write(estate, second):
    store(second, json.dumps(STORED | {"added_later": True}))

    reason = estate.clone("shallow", "--depth=1").cli(DB).reasons("hold")

    assert "held by second <second@example.com> since 2026-01-31 12:00 UTC" in reason
    second.cli(HOLD)
    assert stored(estate) == STORED | {"until": None}


def test_a_hold_that_cannot_be_understood_still_holds(estate, steps):
    store(estate, "not JSON")

    assert estate.cli(DB).refused_by == {"hold"}
    assert estate.cli("release --step db/dev --force").code == 0
    assert held(estate) == []


def test_taking_a_hold_runs_no_hook_pushes_nothing_else_and_keeps_text_as_text(estate, second):
    for name in ("pre-push", "reference-transaction"):
        second.write(f".git/hooks/{name}", "#!/bin/sh\nexit 1\n").chmod(0o755)
    second.git("config", "push.gpgSign", "true")
    second.write("stray.txt", "")
    branches = estate.git("ls-remote", "--heads", "origin")

    assert second.cli("hold --step db/dev --why '[/bold] 数据库\n\x1b[2J $(id)'").code == 0

    assert "[/bold] 数据库 \\x1b[2J $(id)" in estate.cli(DB).text
    assert estate.git("ls-remote", "--heads", "origin") == branches


def test_a_dry_run_changes_no_hold(estate, steps):
    assert "Would hold db/dev" in estate.inv(f"--dry {HOLD}").text
    assert held(estate) == []
    estate.cli(HOLD)
    assert "Would release db/dev" in estate.inv("--dry release").text
    assert held(estate) == [REF]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("hold --why busy", "Nothing is selected"),
        ("hold --step db/dev", "needs a reason"),
        ("hold --step db/deb --why busy", "Did you mean db/dev?"),
        (f"{HOLD} --until friday", "not a duration"),
        (f"{HOLD} --until 0", "leave it out"),
        (f"{HOLD} --until 999999d", "up to 365d"),
    ],
)
def test_wrong_usage_holds_nothing(estate, steps, line, message):
    run = estate.cli(line)

    assert (run.code, held(estate)) == (2, [])
    assert message in run.stderr


def test_a_hold_needs_an_origin_that_takes_it_and_a_person(estate, steps):
    estate.git("--git-dir", str(estate.origin), "config", "receive.hideRefs", "refs/pulumi-pipeline")
    refused = " ".join(estate.cli(HOLD).stderr.split())
    assert "let you push to refs/pulumi-pipeline/" in refused
    assert "hidden ref" in refused
    estate.git("config", "--unset", "user.email")
    assert "git config user.email" in estate.cli(HOLD).stderr
    estate.git("remote", "remove", "origin")
    assert "there is none" in estate.cli(HOLD).stderr
    assert "hold" in estate.cli(f"{DB} --allow checkout").gates_that("passed")


def test_a_hold_counts_only_where_it_is_read(estate, in_process):
    git, fork = Git(estate.root), str(estate.base / "fork.git")
    estate.git("init", "-q", "--bare", fork)
    estate.git("config", "remote.origin.pushurl", fork)
    with pytest.raises(PipelineError, match="pushes to another repository"):
        holding.take(git, ["db/dev"], "mine", None, dry=False)
    assert estate.git("ls-remote", fork) == ""

    estate.git("config", "--unset", "remote.origin.pushurl")
    estate.git("remote", "set-url", "--add", "origin", str(estate.base / "mirror that is down"))
    assert (holding.take(git, ["db/dev"], "mine", None, dry=False), held(estate)) == ([], [REF])
    assert not any("mirror" in url for url in origin_urls(git))

    estate.write(".git/config", "[broken")
    with pytest.raises(PipelineError, match="bad config"):
        holding.holds_on(git, ["db/dev"])
