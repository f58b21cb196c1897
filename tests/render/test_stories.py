"""Plans and drift on real Pulumi."""

import json
import re
from urllib.parse import quote

import pytest

from tests.support.cloud import wait_until
from tests.support.sandbox import Sandbox

SITE = """
Item("bucket", public=False, tags={"team": "web"})
Item("pool", pulumi.ResourceOptions(ignore_changes=["size"]), size=2)
Item("queue")
Item("archive", pulumi.ResourceOptions(retain_on_delete=True))
"""


def site(estate: Sandbox):
    estate.add_scope("site", SITE, vault=True)
    estate.deploy()


@pytest.fixture
def deployed(prepared):
    return prepared(site)


def drift_of(run, kind):
    return {each["name"]: (each["before"], each["values"]) for each in run.steps["site/dev"]["drift"][kind]}


def test_drift_under_ignore_changes_is_shown_apart(deployed):
    deployed.cloud.edit("site/dev/pool", size=7)

    run = deployed.cli("drift")

    assert (run.code, drift_of(run, "changed")) == (0, {})
    assert drift_of(run, "ignored") == {"pool": ({"size": 2}, {"size": 7})}
    assert "size: 2 => 7" in run.stdout and "ignoreChanges" in run.stdout


def test_drift_that_a_refresh_recorded_is_pending_until_it_is_repaired(deployed):
    deployed.cloud.edit("site/dev/bucket", public=True)
    deployed.cloud.delete("site/dev/queue")

    refresh = deployed.cli("refresh --all")

    assert "public: false => true" in refresh.stdout
    assert "gone already  queue" in refresh.stdout and "DELETE" not in refresh.stdout
    drift = deployed.cli("drift")
    assert (drift.code, set(drift_of(drift, "deleted"))) == (3, {"queue"})
    assert drift_of(drift, "changed") == {"bucket": ({"public": False}, {"public": True})}
    assert "pending: a refresh found changes" in deployed.cli("status").stdout

    assert deployed.deploy("--pending").operations("site/dev") == {"bucket": "update", "queue": "create"}
    assert deployed.cloud["site/dev/bucket"]["public"] is False
    assert deployed.cli("list --pending --json").steps == {}


def test_target_takes_names_and_a_retained_resource_is_only_forgotten(deployed):
    deployed.configure(protected_stacks=["*/dev"])
    deployed.set_program("site", SITE.replace('"web"', '"shop"').replace("archive", "new"))

    run = deployed.cli("deploy dev --target archive --target folder:index:Item::new")

    assert (run.code, run.operations("site/dev")) == (0, {"archive": "forget", "new": "create"})
    assert deployed.cloud.mutations == ["create site/dev/new"]
    slip = deployed.cli("destroy dev --dry --target bukcet")
    assert slip.code == 1 and "Did you mean bucket?" in slip.text
    assert deployed.cli("destroy dev --dry --target new").operations("site/dev") == {"new": "forget"}


def test_a_deploy_names_drift_and_the_command_that_it_gives_repairs_it(deployed):
    deployed.cloud.edit("site/dev/bucket", public=True)
    deployed.set_program("site", SITE + 'Item("new")')

    said = deployed.deploy().reasons("settled")

    assert "bucket was changed outside Pulumi (public)" in said and "perpetual" not in said
    repair = deployed.cli(said.partition("pulumi-pipeline ")[2])
    assert (repair.code, repair.operations("site/dev")) == (0, {"bucket": "update"})
    assert "public: true => false" in repair.stdout and repair.reasons("settled") == ""
    assert deployed.cloud["site/dev/bucket"]["public"] is False


def test_a_reviewed_repair_of_drift_is_applied_as_reviewed(deployed):
    deployed.cloud.delete("site/dev/queue")
    review = deployed.base / "review.json"
    before = deployed.snapshot()

    review.write_text(deployed.cli("diff dev --refresh --json").stdout)

    assert deployed.snapshot() == before
    assert deployed.deploy(f"--approved {review}").operations("site/dev") == {"queue": "create"}
    assert "site/dev/queue" in deployed.cloud.objects


def test_a_failure_is_shown_while_others_work_and_the_summary_says_what_is_left(deployed):
    deployed.set_program("site", SITE + 'Item("after", uses=Item("denied").name)\nItem("slow")')
    deployed.cloud.throttle("diff site/dev/queue", times=1)
    deployed.cloud.stall("create site/dev/slow")
    deployed.cloud.stall("create site/dev/denied")
    deployed.cloud.fail("create site/dev/denied", "AccessDenied")
    log = deployed.base / "log"

    with log.open("w") as file:
        run = deployed.start("pulumi-pipeline", "deploy dev", stdout=file)
        deployed.cloud.wait_for("create site/dev/slow", "create site/dev/denied")
        (deployed.cloud.folder / "stalled" / quote("create site/dev/denied", safe="")).unlink()
        wait_until(lambda: "AccessDenied" in log.read_text(), "the cause")
        deployed.cloud.mend()
        run.finish()

    text = log.read_text()
    assert run.code == 1
    assert re.search(r"\[site/dev\] created slow( in \w+)? \(1/3\)", text)
    assert "Not applied: create after, create denied" in text
    assert "A preview was tried again after: " in run.steps["site/dev"]["notes"][0]
    assert text.endswith("To continue: pulumi-pipeline deploy --step site/dev --pending\n")


def test_a_dropped_protect_is_a_change_and_what_becomes_secret_is_masked_on_both_sides(estate):
    program = 'Item("db", pulumi.ResourceOptions(protect={}))\nItem("app", value={})\nexport("size", {})'
    estate.add_scope("site", program.format(True, '"was-plain"', 1))
    estate.up("site/dev")

    estate.write_program("site", program.format(False, '"was-plain"', 1))
    run = estate.cli("diff dev --expect-no-changes")
    assert run.refused_by == {"no-changes"} and "protect: true => false" in run.stdout

    estate.write_program("site", program.format(True, 'pulumi.Output.secret("is-hidden")', 2))
    run = estate.cli("diff dev --detail")
    assert "value: [secret] => [secret]" in run.stdout and "size: 1 => 2" in run.stdout
    assert not re.search("was-plain|is-hidden", run.text + str(run.report))


def test_a_plan_that_fails_gives_its_cause_while_another_is_still_made(estate):
    estate.set_tasks("""
        import time
        from pulumi_pipeline import namespace, step

        @step("a", "slow", actions=["diff"])
        def slow(ctx):
            while not (ctx.root.parent / "seen").exists():
                time.sleep(0.02)

        ns = namespace(steps=[slow, step("b", "broken", actions=["diff"])(lambda ctx: 1 / 0)])
    """)
    log = estate.base / "log"

    with log.open("w") as file:
        run = estate.start("pulumi-pipeline", "diff --all --parallel 2", stdout=file)
        try:
            wait_until(lambda: "ZeroDivisionError" in log.read_text(), "the cause")
        finally:
            (estate.base / "seen").touch()

        assert run.finish().statuses == {"a/slow": "ok", "b/broken": "failed"}


def test_a_resource_that_never_became_ready_says_so(estate):
    estate.add_scope("apps", 'Item("web", password="not-what-changes")', vault=True)
    estate.up("apps/dev")
    state = json.loads(estate.pulumi("apps/dev", "stack", "export").stdout)
    state["deployment"]["resources"][-1]["initErrors"] = ["0 of 3 replicas are ready"]
    estate.pulumi("apps/dev", "stack", "import", "--file", estate.write("../state.json", json.dumps(state)))

    run = estate.cli("diff --all")

    assert run.operations("apps/dev") == {"web": "update"}
    assert "it never became ready, so Pulumi tries again: 0 of 3 replicas are ready" in run.stdout
    assert "password" not in run.stdout
