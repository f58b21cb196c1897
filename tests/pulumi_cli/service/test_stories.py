"""An estate's life on the stand-in for Pulumi Cloud, with the provider plugin."""

import pytest

from tests.support.estates import SECRET
from tests.support.service import service_only

pytestmark = service_only

NETWORK = """
vpc = Item("vpc", name="vpc", tags={{"range": "{cidr}"}})
export("vpc", vpc.uid)
export("cidr", "{cidr}")
export("key", pulumi.Output.secret("{secret}"))
"""
APPS = """
network = reads("network")
Item(
    "web",
    name="web",
    uses=network.require_output("vpc"),
    allow=network.require_output("cidr"),
    password=network.require_output("key"),
)
"""
BOTH = {"network/dev": "ok", "apps/dev": "ok"}


def pending(estate):
    return set(estate.cli("list --pending --json").steps)


@pytest.mark.story
def test_from_the_first_deploy_to_the_destroy(estate):
    estate.add_scope("network", NETWORK.format(cidr="10.0", secret=SECRET))
    estate.add_scope("apps", APPS)
    cloud, service = estate.cloud, estate.service

    first = estate.deploy()
    assert first.statuses == BOTH
    assert service.stacks == ["acme/apps/dev", "acme/network/dev"]
    assert cloud["apps/dev/web"]["password"] == SECRET
    assert pending(estate) == set()

    estate.set_program("network", NETWORK.format(cidr="10.1", secret=SECRET))
    before = estate.snapshot()
    review = estate.cli("diff --changed --since HEAD~ --downstream")
    assert review.operations("apps/dev") == {"web": "update"}
    assert estate.snapshot() == before

    job = estate.clone("job")
    approved = job.cli(f"deploy --approved {review.process.args[-1]} --step network/dev --exclusive")
    assert approved.statuses == {"network/dev": "ok"}
    assert pending(estate) == {"apps/dev"}
    assert estate.deploy("--pending").statuses == {"apps/dev": "ok"}
    assert cloud["apps/dev/web"]["allow"] == "10.1"

    cloud.edit("apps/dev/web", allow="0.0")
    drift = estate.cli("drift --step apps/dev")
    assert drift.code == 3
    assert [each["name"] for each in drift.steps["apps/dev"]["drift"]["changed"]] == ["web"]

    assert estate.cli("destroy --step network/dev --exclusive --yes").refused_by == {"output-in-use"}
    assert estate.cli("destroy --all --remove --yes").statuses == BOTH
    assert (cloud.objects, cloud.deletes_in_use, service.stacks) == (set(), [], [])
    assert not any(SECRET in run.text for run in (first, review, drift))
