# What every job needs, those of a child pipeline too.
default:
  image:
    name: pulumi/pulumi # Any image with pulumi, Python 3.11 or later, and git.
    entrypoint: [""]
  before_script:
    # After a failure, the steps' logs become artifacts, which must lie in the project's folder.
    - |
      keep_logs() {
        mkdir -p pipeline-reports
        cp "${XDG_CACHE_HOME:-$HOME/.cache}"/pulumi-pipeline/runs/*/*.log pipeline-reports
      }
      trap '[ $? = 0 ] || keep_logs || true' EXIT
    - python3 -m pip install --quiet --requirement requirements.txt
    - pulumi-pipeline install
  # For credentials by OIDC:
  # id_tokens: {CLOUD_ID_TOKEN: {aud: "<your cloud's audience>"}}

workflow:
  auto_cancel:
    on_new_commit: interruptible # By default, a new merge cancels an apply that still waits for its turn.

variables:
  GIT_DEPTH: "0"
