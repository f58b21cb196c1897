"""Config that Pulumi Cloud keeps."""

import pytest

from tests.support.estates import SECRET
from tests.support.service import service_only
from tests.support.vault import SECRETS_PROVIDER

pytestmark = service_only
PROGRAM = 'for number in range(pulumi.Config().get_int("groups", 1)): Group(f"group-{number}")'


@pytest.mark.parametrize("has_file", [True, False])
def test_a_stack_gets_the_config_that_bare_pulumi_gives_it(estate, has_file):
    """That is the service's, except on releases that know nothing of it."""
    estate.add_scope("network", PROGRAM, stacks=["dev"] if has_file else [])
    estate.configure(stacks={"network": ["dev"]})
    estate.pulumi("network/dev", "stack", "init")
    estate.service.keep_config("acme/network/dev", {"network:groups": 3})
    estate.pulumi("network/dev", "up", "--yes", "--skip-preview")

    run = estate.cli("diff --all")

    assert (run.code, run.operations("network/dev")) == (0, {})


def test_a_preview_writes_no_key_into_the_work_tree(estate):
    estate.add_scope("network", "", stacks=["dev", "qa"])
    estate.configure(stacks={"network": ["qa"]})
    estate.up("network/dev", "network/qa", secrets=SECRETS_PROVIDER)
    estate.write("deploy/network/Pulumi.dev.yaml", f"secretsprovider: {SECRETS_PROVIDER}\n")
    (estate.root / "deploy/network/Pulumi.qa.yaml").unlink()
    before = estate.snapshot()

    assert estate.cli("diff --all").code == 0
    assert estate.snapshot() == before


USES_ESC = """
import os
config = pulumi.Config()
export("seen", [config.require("country"), config.require("size"), os.environ["REGION"]])
export("tags", config.require_object("tags"))
login = config.require_secret_object("login")
Item("db", name="db", password=login.apply(lambda each: each["password"]))
"""
STACK_FILE = """
environment: [shared/base, shared/dev]
config:
  country: no
  network:tags: {team: own, public: false}
"""


def test_a_new_stack_that_uses_esc_is_reviewed_and_deployed(estate):
    estate.add_scope("network", USES_ESC)
    estate.write("deploy/network/Pulumi.dev.yaml", STACK_FILE)
    estate.push()
    base = {"network:country": "se", "size": "small", "tags": {"team": "base", "cost": 7}}
    estate.service.set_environment("acme/shared/base", base, REGION="north")
    login = {"user": "root", "password": {"fn::secret": SECRET}}
    estate.service.set_environment("acme/shared/dev", {"size": "large", "login": login})

    review = estate.cli("diff --all")

    assert review.steps["network/dev"]["outputs"]["values"] == {
        "seen": ["no", "large", "north"],
        "tags": {"team": "own", "public": False, "cost": 7},
    }
    assert estate.service.stacks == []
    assert not any(SECRET.encode() in content for content in estate.snapshot(estate.cache).values())
    assert SECRET not in review.text + str(review.report)

    estate.deploy(f"--approved {review.process.args[-1]}")
    assert estate.cloud["network/dev/db"]["password"] == SECRET

    listing = estate.cli("list --pending --json").report
    assert listing["steps"] == []
    assert "can't see a change in ESC, which gives config to network/dev" in listing["warnings"][0]
    estate.service.set_environment("acme/shared/dev", {"size": "huge", "login": login})
    advice = listing["warnings"][0].partition("run: pulumi-pipeline ")[2]
    assert estate.cli(advice).steps["network/dev"]["outputs"]["changed"] == ["seen"]


def test_a_new_stack_is_never_planned_without_its_environment(estate):
    estate.add_scope("network", PROGRAM)
    estate.write("deploy/network/Pulumi.dev.yaml", "environment: [shared/missing]\n")

    step = estate.cli("diff --all").steps["network/dev"]

    assert (step["status"], step["resources"]) == ("deferred", [])
    assert "shared/missing" in step["reason"]
    assert "pulumi stack init --cwd deploy/network --stack acme/network/dev" in step["reason"]
