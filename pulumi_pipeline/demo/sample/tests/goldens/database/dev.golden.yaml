# The resources that this stack registers. To rewrite it: pytest --update-goldens
version: 1
project: database
stack: dev
resources:
- urn: urn:pulumi:dev::database::pulumi-python:dynamic/cloud:Database::db
- urn: urn:pulumi:dev::database::pulumi:pulumi:StackReference::organization/network/dev
  kind: read
  id: organization/network/dev
