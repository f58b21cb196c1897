# What every job needs, those of a child pipeline too.
default:
  image:
    name: pulumi/pulumi # Any image with pulumi, Python 3.11 or later, git, curl and jq.
    entrypoint: [""]
  before_script:
    - python3 -m pip install --quiet --requirement requirements.txt
    - pulumi-pipeline install
  # An artifact must lie in the project's folder.
  after_script:
    - >-
      [ "$CI_JOB_STATUS" = success ] || { mkdir -p pipeline-reports &&
      cp ~/.cache/pulumi-pipeline/runs/*/*.log pipeline-reports; }
  # For credentials by OIDC:
  # id_tokens: {CLOUD_ID_TOKEN: {aud: "<your cloud's audience>"}}

workflow:
  auto_cancel:
    on_new_commit: interruptible # By default, a new merge cancels an apply that still waits for its turn.

variables:
  GIT_DEPTH: "0"
