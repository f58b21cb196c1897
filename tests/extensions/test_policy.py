"""A real Python policy pack, as a team's own and as its organization's."""

import shutil
import subprocess
import sys

import pytest

from tests.support.service import service_only

PACK = """
from pulumi_policy import EnforcementLevel, PolicyPack, ResourceValidationPolicy, StackValidationPolicy

def no_public(resource, report):
    if resource.resource_type == "folder:index:Item" and resource.props.get("public"):
        report("It is public.")

def stands_alone(resource, report):
    if resource.resource_type == "folder:index:Item" and resource.props.get("after"):
        report("It follows another.")

def few(stack, report):
    if sum(each.resource_type == "folder:index:Item" for each in stack.resources) > 1:
        report("It has many items.")

PolicyPack("house", enforcement_level=EnforcementLevel.MANDATORY, policies=[
    ResourceValidationPolicy("no-public", "Keep it private.", no_public),
    ResourceValidationPolicy("stands-alone", "Follow nothing.", stands_alone),
    StackValidationPolicy("few", "Keep it small.", few, EnforcementLevel.ADVISORY),
])
"""


@pytest.fixture(scope="session")
def policy_sdk(tmp_path_factory):
    """Apart from our own packages, since it would hold protobuf back."""
    folder = tmp_path_factory.mktemp("policy-sdk")
    install = ["install", "--quiet", "--no-deps", f"--target={folder}", "pulumi-policy==1.21.0"]
    subprocess.run([sys.executable, "-m", "pip", *install], check=True)
    return folder


@pytest.fixture
def estate(estate, policy_sdk):
    estate.write("policy/house/PulumiPolicy.yaml", "runtime: python\n")
    estate.write("policy/house/__main__.py", PACK)
    shutil.copytree(policy_sdk / "pulumi_policy", estate.root / "policy/house/pulumi_policy")
    return estate


def test_a_mandatory_violation_is_reported_with_the_other_refusals(estate):
    estate.add_scope("app", 'Item("old", name="old")', vault=True)
    estate.up("app/dev")
    estate.add_scope("other", 'Item("fine", name="fine")', vault=True)
    estate.write_program("app", 'Item("site", name="site", public=True)')
    estate.configure(settings={"app/*": {"policy_packs": ["policy/house"]}}, protected_stacks=["app/*"])
    estate.cloud.forget_calls()

    run = estate.cli("deploy --all")

    assert (run.code, run.refused_by, estate.cloud.mutations) == (3, {"policy", "destructive"}, [])
    assert "site violates the mandatory policy no-public of house: " in run.reasons("policy")
    assert run.operations("app/dev") == {"site": "create", "old": "delete"}
    assert "can't be waived" in estate.cli("deploy --all --allow policy").stderr

    # An advisory one only warns. The `up` runs the pack too, on a value that the preview didn't know.
    estate.set_program("app", 'Item("old", name="old")\nItem("b", name="b", after=Item("a", name="a").uid)')
    late = estate.cli("deploy --step app/dev")

    assert "The stack violates the advisory policy few of house" in late.reasons("policy")
    assert (late.code, late.refused_by) == (1, set())
    assert "b violates the mandatory policy stands-alone" in late.steps["app/dev"]["error"]
    assert estate.cloud.mutations == ["create app/dev/a"]


@service_only
def test_the_organizations_policies_are_checked_before_any_step_is_applied(estate):
    estate.service.require_policy("acme", estate.root / "policy/house")
    estate.add_scope("network", 'Item("vpc", name="vpc")\nexport("open", True)')
    estate.add_scope("app", 'Item("site", name="site", public=reads("network").require_output("open"))')

    before = estate.cli("diff dev")
    run = estate.cli("deploy dev")

    assert (before.code, "run only for a stack that exists" in before.reasons("policy")) == (0, True)
    assert (run.code, run.refused_by, estate.cloud.mutations) == (3, {"policy"}, [])
    assert run.statuses == {"network/dev": "skipped", "app/dev": "refused"}
    assert "run only for a stack that exists" not in run.reasons("policy")
    assert "Created in the backend, but not deployed: app/dev, network/dev." in run.report["notes"]
    assert run.stdout.splitlines()[-1].endswith("the backend now has 2 empty stacks: app/dev, network/dev.")
    assert estate.cli("diff dev").refused_by == {"policy"}


def test_a_pack_that_is_not_there_stops_the_run(repo):
    repo.lay_out("app/dev")
    repo.configure(settings={"*/*": {"policy_packs": ["policy/gone"]}})

    run = repo.cli("deploy dev")

    assert (run.code, "policy/gone is no folder with" in " ".join(run.stderr.split())) == (2, True)
