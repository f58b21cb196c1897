# The resources that this stack registers. To rewrite it: pytest --update-goldens
version: 1
project: network
stack: dev
resources:
- urn: urn:pulumi:dev::network::pulumi-python:dynamic/cloud:Network::main
- urn: urn:pulumi:dev::network::pulumi-python:dynamic/cloud:Subnet::subnet
