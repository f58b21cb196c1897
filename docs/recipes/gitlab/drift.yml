# Fails, with exit 3, when something was changed outside Pulumi. Add a nightly pipeline schedule.
drift:
  stage: test
  rules:
    - if: $CI_PIPELINE_SOURCE == "schedule"
  script:
    - inv drift --report drift.md
  artifacts:
    when: always
    paths: [drift.md, pipeline-reports/]
