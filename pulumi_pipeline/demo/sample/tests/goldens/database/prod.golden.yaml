# The resources that this stack registers. To rewrite it: pytest --update-goldens
version: 1
project: database
stack: prod
resources:
- urn: urn:pulumi:prod::database::pulumi-python:dynamic/cloud:Database::db
- urn: urn:pulumi:prod::database::pulumi:pulumi:StackReference::organization/network/prod
  kind: read
  id: organization/network/prod
