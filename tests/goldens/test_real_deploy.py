"""Holds the mocks against the Pulumi CLI: URNs, config, aliases and the printed state moves."""

import json
import os
import shlex
import shutil
import subprocess
import sys
from dataclasses import replace

import pytest

from pulumi_pipeline.goldens.comparison import compare
from pulumi_pipeline.goldens.golden_file import as_stored
from pulumi_pipeline.goldens.layouts import state_moves

SHARED = """
import json, os
from pulumi import dynamic

class Cloud(dynamic.ResourceProvider):
    serialize_as_secret_always = False  # Pulumi 3.125 can't move a secret into an empty stack.

    def create(self, props):
        return dynamic.CreateResult("made", {})

class Disk(dynamic.Resource, module="cloud", name="Disk"):
    def __init__(self, name, **options):
        super().__init__(Cloud(), name, {}, ResourceOptions(**options))

def Group(type_, name, **options):
    return ComponentResource(f"acme:index:{type_}", name, None, ResourceOptions(**options))

def protect_marked(args):
    if args.name == "marked":
        return pulumi.ResourceTransformResult(args.props, args.opts.merge(ResourceOptions(protect=True)))

pulumi.runtime.register_resource_transform(protect_marked)

own = pulumi.ProviderResource("pulumi-python", "own")
Disk("a::b", provider=own, retain_on_delete=True, ignore_changes=["size"])

def lend_provider(args):
    if args.name == "lender":
        return pulumi.ResourceTransformResult(args.props, args.opts.merge(ResourceOptions(providers=[own])))

Disk("borrower", parent=Group("Lender", "lender", transforms=[lend_provider]))
"""

FIRST = """
site = Group("Site", "site", protect=True)
tier = Group("Tier", "site-tier", parent=site)
disk = Disk("site-tier-disk", parent=tier)
Disk("snapshot", parent=disk, protect=False)
Disk("adopted"), Disk("freed", parent=tier, protect=False), Disk("by-urn"), Disk("forgotten"), Disk("marked")
Disk("moved", parent=site, protect=False), Group("Old", "retyped")
Disk("room-disk", parent=Group("Hall", "hall", aliases=[Alias(name="room")]))
pulumi.StackReference("ref", "organization/other/dev", ResourceOptions(parent=tier))
keys = [f"app:{key}" for key in "bare flag ratio empty shape size zones nested given".split()]
pulumi.export("config", {key: pulumi.runtime.get_config(key) for key in [*keys, "aws:region", "aws:tags"]})
"""

SECOND = """
site = Group("Shop", "shop", protect=True, aliases=[Alias(name="site", type_="acme:index:Site")])
tier = Group("Tier", "shop-tier", parent=site)
disk = Disk("shop-tier-volume", parent=tier, aliases=[Alias(name="shop-tier-disk")])
Disk("snapshot", parent=disk, protect=False)
Disk("adopted", parent=tier, aliases=[Alias(parent=pulumi.ROOT_STACK_RESOURCE)])
Disk("freed", aliases=[Alias(parent=tier)])
Disk("renamed", aliases=["urn:pulumi:dev::app::pulumi-python:dynamic/cloud:Disk::by-urn"])
Disk("forgotten-2"), Disk("marked")
Disk("moved", parent=tier), Group("New", "retyped", aliases=[Alias(type_="acme:index:Old")])
Disk("hall-disk", parent=Group("Hall", "hall", aliases=[Alias(name="room")]))
pulumi.StackReference("ref", "organization/other/dev", ResourceOptions(parent=tier))
"""

PROJECT = """
config:
  size: 3
  zones: [a, 1]
  nested.key: x
  given: {type: string, default: overridden}
  aws:tags: {value: {team: web}}
"""

CONFIG = """
config:
  bare: yes
  app:flag: True
  app:ratio: 2.0
  app:empty:
  app:given: "007"
  app:shape: {z: 1.10, a: [null, "1"]}
  aws:config:region: eu-west-1
"""


@pytest.fixture
def cli(repo, tmp_path):
    assert shutil.which("pulumi"), "This test needs the Pulumi CLI on PATH."
    (tmp_path / "backend").mkdir()
    env = {name: value for name, value in os.environ.items() if not name.startswith("PULUMI_")} | {
        "PULUMI_HOME": str(tmp_path / "home"),
        "PULUMI_BACKEND_URL": (tmp_path / "backend").as_uri(),
        "PULUMI_CONFIG_PASSPHRASE": os.urandom(8).hex(),
        "PULUMI_SKIP_UPDATE_CHECK": "true",
        "PULUMI_PYTHON_CMD": sys.executable,
    }

    def run(scope, command):
        arguments = [*shlex.split(command), "--non-interactive"]
        done = subprocess.run(
            arguments, cwd=repo.root / "deploy" / scope, env=env, capture_output=True, text=True
        )
        assert done.returncode == 0, done.stdout + done.stderr
        return done.stdout

    return run


def state_of(cli, scope):
    """The stack's outputs, and the resources that a golden lists."""
    resources = json.loads(cli(scope, "pulumi stack export -s dev"))["deployment"]["resources"]
    root = next(each for each in resources if each["type"] == "pulumi:pulumi:Stack")
    listed = [each for each in resources if each is not root and "::default" not in each["urn"]]
    return root.get("outputs"), {each["urn"]: each for each in listed}


def test_goldens_agree_with_pulumi(repo, cli):
    repo.add_scope("other")
    repo.add_scope("app", SHARED + FIRST, project=PROJECT, config=CONFIG)
    first = repo.record("app/dev", stack_outputs={"*": {}})
    cli("other", "pulumi stack init dev")
    cli("app", "pulumi stack init dev")
    cli("app", "pulumi up -s dev --yes --skip-preview")

    outputs, state = state_of(cli, "app")
    assert first.outputs == outputs
    assert {each.urn for each in first.resources} == set(state)
    assert [each.name for each in first.resources if each.provider] == ["borrower", "a::b"]
    for resource in first.resources:
        real = state[resource.urn]
        provider = real.get("provider", "").rpartition("::")[0]
        assert resource.parent == (real["parent"] if real["parent"] in state else None)
        assert resource.provider == (provider if provider in state else None)
        assert resource.protect == real.get("protect", False)
        assert resource.retain_on_delete == real.get("retainOnDelete", False)
        assert (resource.kind == "read") == real.get("external", False)
        assert (resource.kind == "component") != real["custom"]

    # After a refactor, what we call replaced is what Pulumi deletes and creates, and nothing else is.
    repo.add_scope("app", SHARED + SECOND, project=PROJECT, stacks=())
    ours = compare(first.resources, as_stored(repo.record("app/dev", stack_outputs={"*": {}})).resources)
    steps = json.loads(cli("app", "pulumi preview -s dev --json"))["steps"]
    assert len(ours.aliased) == 8
    assert [pair.old.name for pair in ours.replaced] == ["room-disk", "moved", "forgotten"]
    assert {pair.old.urn for pair in ours.replaced} == {
        each["urn"] for each in steps if each["op"] == "delete"
    }
    assert {pair.new.urn for pair in ours.replaced} == {
        each["urn"] for each in steps if each["op"] == "create"
    }

    # The printed commands leave the state under the URNs that the new programs register.
    # Pulumi 3.125 can't move a resource that has an explicit provider, so those stay.
    repo.add_scope("other", SHARED + FIRST, stacks=())
    other = repo.record("other/dev", stack_outputs={"*": {}})
    after = {
        "app": replace(first, resources=[each for each in first.resources if each.provider]),
        "other": replace(other, resources=[each for each in other.resources if not each.provider]),
    }
    named = {f"organization/{scope}/dev": recording for scope, recording in after.items()}
    for command in state_moves({"organization/app/dev": first}, named):
        cli("app", f"{command} --yes")
    for scope, recording in after.items():
        disks = {urn for urn, each in state_of(cli, scope)[1].items() if each["type"].endswith("Disk")}
        assert disks == {each.urn for each in recording.resources if each.kind == "managed"}
