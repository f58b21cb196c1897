# On merge, applies what is pending on many runners.
# For a first deploy, run the pipeline with DEPLOY_FLAGS set to: --allow new-stack
plan:
  stage: build
  rules: &on-merge
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE != "schedule"
  script:
    - inv ci --for gitlab --pending --downstream $DEPLOY_FLAGS --output jobs.yml
  artifacts:
    paths: [jobs.yml]

apply:
  stage: deploy
  rules: *on-merge
  # With `depend`, this is held until the child ends, so two pipelines never apply at once.
  resource_group: apply
  trigger:
    strategy: depend
    include:
      - local: ci/setup.yml
      - artifact: jobs.yml
        job: plan
