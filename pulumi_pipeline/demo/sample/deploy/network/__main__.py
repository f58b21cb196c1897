import pulumi
from cloud import Network, Subnet

DATA_ZONE = "east"

cidr = pulumi.Config().require("cidr")
network = Network("main", cidr=cidr)
subnet = Subnet("subnet", network=network.id, zone=DATA_ZONE)

pulumi.export("cidr", cidr)
pulumi.export("data_zone", DATA_ZONE)
pulumi.export("data_subnet", subnet.id)
