# The resources that this stack registers. To rewrite it: pytest --update-goldens
version: 1
project: cluster
stack: prod
resources:
- urn: urn:pulumi:prod::cluster::pulumi-python:dynamic/cloud:Cluster::main
- urn: urn:pulumi:prod::cluster::pulumi:pulumi:StackReference::organization/network/prod
  kind: read
  id: organization/network/prod
