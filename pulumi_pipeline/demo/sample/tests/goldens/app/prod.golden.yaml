# The resources that this stack registers. To rewrite it: pytest --update-goldens
version: 1
project: app
stack: prod
resources:
- urn: urn:pulumi:prod::app::pulumi-python:dynamic/cloud:Service::shop
- urn: urn:pulumi:prod::app::pulumi:pulumi:StackReference::organization/cluster/prod
  kind: read
  id: organization/cluster/prod
- urn: urn:pulumi:prod::app::pulumi:pulumi:StackReference::organization/database/prod
  kind: read
  id: organization/database/prod
