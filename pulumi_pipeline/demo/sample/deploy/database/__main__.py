import pulumi
from cloud import Database

stack = pulumi.get_stack()
network = pulumi.StackReference(f"organization/network/{stack}")

zone = network.require_output("data_zone")
subnet = network.require_output("data_subnet")
Database("db", zone=zone, subnet=subnet, size=pulumi.Config().require("size"))

pulumi.export("host", pulumi.Output.concat("db.", zone, f".{stack}.example.com"))
