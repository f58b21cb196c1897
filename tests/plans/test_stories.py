"""Plans and drift on real Pulumi."""

import pytest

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
