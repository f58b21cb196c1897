# On merge, applies whatever isn't applied as it now stands.
apply:
  stage: deploy
  rules:
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE != "schedule"
  resource_group: apply
  script:
    - inv deploy --pending --downstream --report report.md
  artifacts:
    when: always
    paths: [report.md, pipeline-reports/]
