# Gives each merge request a sandbox of the dev stacks that it changes, and destroys it on merge or close.
# GITLAB_TOKEN is a project access token with the `api` scope. Add a nightly pipeline schedule.
.sandbox:
  stage: test
  resource_group: sandbox-$CI_MERGE_REQUEST_IID
  variables:
    SANDBOX: mr-$CI_MERGE_REQUEST_IID
  artifacts:
    when: on_failure
    paths: [pipeline-reports/]

deploy-sandbox:
  extends: .sandbox
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  environment:
    name: sandbox/$CI_MERGE_REQUEST_IID
    on_stop: destroy-sandbox
  script:
    - >-
      inv deploy --stack dev --since "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --downstream
      --sandbox "$SANDBOX" --until 3d --report report.json
    - |
      changes=$(jq '[.steps[].outputs | .added + .changed + .removed] | add | length' report.json)
      if [ "$changes" -gt 0 ]; then
        inv outputs --sandbox "$SANDBOX" > outputs.txt
        { printf 'The outputs of the sandbox %s:\n\n' "$SANDBOX"; sed 's/^/    /' outputs.txt; } > comment.md
        curl --fail --silent --show-error --output /dev/null \
          --header "PRIVATE-TOKEN: $GITLAB_TOKEN" --data-urlencode body@comment.md \
          "$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
      fi

destroy-sandbox:
  extends: .sandbox
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
      when: manual
      allow_failure: true
  environment:
    name: sandbox/$CI_MERGE_REQUEST_IID
    action: stop
  script:
    - inv destroy --sandbox "$SANDBOX" --yes

expire-sandboxes:
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - inv destroy --expired --yes
  artifacts:
    when: on_failure
    paths: [pipeline-reports/]
