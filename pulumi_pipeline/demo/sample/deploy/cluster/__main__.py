import pulumi
from cloud import Cluster

stack = pulumi.get_stack()
network = pulumi.StackReference(f"organization/network/{stack}")

Cluster("main", cidr=network.require_output("cidr"), nodes=pulumi.Config().require_int("nodes"))

pulumi.export("domain", f"{stack}.example.com")
