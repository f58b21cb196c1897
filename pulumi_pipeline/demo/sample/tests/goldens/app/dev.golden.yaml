# The resources that this stack registers. To rewrite it: pytest --update-goldens
version: 1
project: app
stack: dev
resources:
- urn: urn:pulumi:dev::app::pulumi-python:dynamic/cloud:Service::shop
- urn: urn:pulumi:dev::app::pulumi:pulumi:StackReference::organization/cluster/dev
  kind: read
  id: organization/cluster/dev
- urn: urn:pulumi:dev::app::pulumi:pulumi:StackReference::organization/database/dev
  kind: read
  id: organization/database/dev
