# What every job needs, those of a child pipeline too.
default:
  image:
    name: pulumi/pulumi # Any image with pulumi, Python 3.11 or later, git, curl and jq.
    entrypoint: [""]
  before_script:
    - sh ci/install.sh

variables:
  GIT_DEPTH: "0"
