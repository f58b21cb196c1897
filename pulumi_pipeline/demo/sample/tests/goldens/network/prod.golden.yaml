# The resources that this stack registers. To rewrite it: pytest --update-goldens
version: 1
project: network
stack: prod
resources:
- urn: urn:pulumi:prod::network::pulumi-python:dynamic/cloud:Network::main
- urn: urn:pulumi:prod::network::pulumi-python:dynamic/cloud:Subnet::subnet
