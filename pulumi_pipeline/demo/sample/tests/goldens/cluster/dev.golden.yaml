# The resources that this stack registers. To rewrite it: pytest --update-goldens
version: 1
project: cluster
stack: dev
resources:
- urn: urn:pulumi:dev::cluster::pulumi-python:dynamic/cloud:Cluster::main
- urn: urn:pulumi:dev::cluster::pulumi:pulumi:StackReference::organization/network/dev
  kind: read
  id: organization/network/dev
