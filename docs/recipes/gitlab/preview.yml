# Comments the plan on a merge request, and keeps it for apply-approved.yml.
# GITLAB_TOKEN is a project access token with the `api` scope.
preview:
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "merge_request_event"
  interruptible: true
  script:
    - inv diff --since "$CI_MERGE_REQUEST_DIFF_BASE_SHA" --downstream --report plan.md --report plan.json
  after_script:
    - >-
      [ ! -e plan.md ] || curl --fail --silent --show-error --output /dev/null
      --header "PRIVATE-TOKEN: $GITLAB_TOKEN" --data-urlencode body@plan.md
      "$CI_API_V4_URL/projects/$CI_PROJECT_ID/merge_requests/$CI_MERGE_REQUEST_IID/notes"
  artifacts:
    when: always
    paths: [plan.md, plan.json, pipeline-reports/]
