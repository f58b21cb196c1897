import pulumi
from cloud import Service

stack = pulumi.get_stack()
database = pulumi.StackReference(f"organization/database/{stack}")
cluster = pulumi.StackReference(f"organization/cluster/{stack}")

url = pulumi.Output.concat("https://shop.", cluster.require_output("domain"))
Service("shop", url=url, database=database.require_output("host"), image=pulumi.Config().require("image"))

pulumi.export("url", url)
