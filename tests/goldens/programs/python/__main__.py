"""The same program is written in each language of this folder."""

import pulumi
from pulumi import Alias, ResourceOptions


def item(name, inputs, **options):
    return pulumi.CustomResource("folder:index:Item", name, inputs, ResourceOptions(**options))


def tag(args):
    return pulumi.ResourceTransformResult({**args.props, "team": "web"}, args.opts)


config = pulumi.Config()
north = pulumi.ProviderResource("folder", "north", {"region": "north"})
site = pulumi.ComponentResource(
    "acme:index:Site", "site", None, ResourceOptions(protect=True, aliases=[Alias(name="shop")])
)
disk = item("site-disk", {"spec": config.require_object("spec")}, parent=site, provider=north)
item("copy", {"of": disk.id.apply(bool)}, parent=disk, protect=False, ignore_changes=["of"])
item("db", {"password": config.require_secret("word")}, retain_on_delete=True, delete_before_replace=True)
item("tagged", {}, transforms=[tag])
network = pulumi.StackReference("organization/network/dev")
network.require_output("zone").apply(lambda zone: item(f"in-{zone}", {}))
if config.get("ami"):
    image = pulumi.runtime.invoke("aws:ec2/getAmi:getAmi", {}).value
    pulumi.export("image", image["architecture"])
item("logs", {})
