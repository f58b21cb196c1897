# On merge, applies the merge request's plan. What that leaves is planned again, for a second review.
apply:
  stage: deploy
  rules: &on-merge
    - if: $CI_COMMIT_BRANCH == $CI_DEFAULT_BRANCH && $CI_PIPELINE_SOURCE != "schedule"
  resource_group: apply
  script:
    # A squash makes a new commit, but GitLab knows which merge request it came from.
    - |
      api() {
        curl --fail --silent --show-error --location --header "PRIVATE-TOKEN: $GITLAB_TOKEN" \
          "$CI_API_V4_URL/projects/$CI_PROJECT_ID/$1"
      }
      fetch_plan() {
        request=$(api "repository/commits/$CI_COMMIT_SHA/merge_requests" |
          jq -e 'map(select([.merge_commit_sha, .squash_commit_sha, .sha] | index(env.CI_COMMIT_SHA)))
            | map(select(.state == "merged"))[0].iid') &&
        pipeline=$(api "merge_requests/$request" | jq -e .head_pipeline.id) &&
        job=$(api "pipelines/$pipeline/jobs?scope=success&per_page=100" |
          jq -e 'map(select(.name == "preview"))[0].id') &&
        api "jobs/$job/artifacts/plan.json" > plan.json
      }
    # The diff below handles a plan that is stale or unusable. Any other refusal fails the job.
    - |
      if fetch_plan; then
        inv deploy --approved plan.json --report report.md --report report.json || case $? in
          2) ;;
          3) jq -e '[.gates[], .steps[].gates[] | select(.verdict == "refused").name]
               - ["approved", "destructive", "new-stack"] == []' report.json ;;
          *) exit 1 ;;
        esac
      fi
    - if [ -n "${STEP:-}" ]; then set -- --step "$STEP"; else set -- --downstream; fi
    - inv diff --pending "$@" --report left.md --report left.json
    - jq -e '.steps == []' left.json || exit 75
  # The pipeline shows a warning while something is left.
  allow_failure:
    exit_codes: [75]
  artifacts:
    when: always
    paths: [report.md, left.md, left.json, pipeline-reports/]

# Whoever starts this has read left.md.
apply after review:
  stage: deploy
  needs: [apply]
  rules: *on-merge
  when: manual
  allow_failure: true
  resource_group: apply
  script:
    - inv deploy --approved left.json
  artifacts:
    when: on_failure
    paths: [pipeline-reports/]
