"""Holds the mocks against the Pulumi CLI: URNs, aliases and the printed state moves."""

import json
from dataclasses import replace

import pytest

from pulumi_pipeline.goldens.comparison import compare
from pulumi_pipeline.goldens.golden_file import as_stored
from pulumi_pipeline.goldens.layouts import state_moves
from tests.goldens.observed import state_of
from tests.support.vault import SECRETS_PROVIDER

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


@pytest.mark.story
def test_goldens_agree_with_pulumi(repo, cli):
    repo.add_scope("other")
    repo.add_scope("app", SHARED + FIRST)
    first = repo.record("app/dev", stack_outputs={"*": {}})
    for scope in ("other", "app"):
        cli(scope, f"pulumi stack init dev --secrets-provider={SECRETS_PROVIDER}")
    cli("app", "pulumi up -s dev --yes --skip-preview")

    state = state_of(cli, "app")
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
    repo.add_scope("app", SHARED + SECOND, stacks=())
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
        disks = {urn for urn, each in state_of(cli, scope).items() if each["type"].endswith("Disk")}
        assert disks == {each.urn for each in recording.resources if each.kind == "managed"}
