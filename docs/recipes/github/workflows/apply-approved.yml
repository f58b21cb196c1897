# On merge, applies the pull request's plan. What that leaves is planned again, for a second review.
name: apply-approved
on:
  push:
    branches: [main]
  workflow_dispatch:
    inputs:
      step:
        description: Plan only the pending steps that match this pattern.
permissions:
  actions: read
  contents: read
  id-token: write
  pull-requests: read
env:
  PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
jobs:
  apply:
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    concurrency:
      group: apply
      queue: max # By default, a third merge cancels the second's turn.
    outputs:
      left: ${{ steps.left.outputs.steps }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: ./.github/actions/setup
      # A squash makes a new commit, but GitHub knows which pull request it came from.
      - name: Fetch the pull request's plan
        if: github.event_name == 'push'
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          head=$(gh api "repos/$GITHUB_REPOSITORY/commits/$GITHUB_SHA/pulls" \
            --jq 'map(select(.merge_commit_sha == env.GITHUB_SHA))[0].head.sha // empty')
          [ -n "$head" ] || exit 0
          run=$(gh run list --workflow preview.yml --event pull_request --commit "$head" \
            --status success --limit 1 --json databaseId --jq '.[0].databaseId // empty')
          [ -n "$run" ] || exit 0
          gh run download "$run" --name plan || echo "The plan has expired."
      # The next step handles a plan that is stale or unusable. Any other refusal fails the job.
      - name: Apply it
        if: hashFiles('plan.json') != ''
        run: |
          inv deploy --approved plan.json --report report.json || case $? in
            2) ;;
            3) jq -e '[.gates[], .steps[].gates[] | select(.verdict == "refused").name]
                 - ["approved", "destructive", "new-stack"] == []' report.json ;;
            *) exit 1 ;;
          esac
      - name: Plan what is left
        id: left
        env:
          STEP: ${{ inputs.step }}
        run: |
          if [ -n "$STEP" ]; then set -- --step "$STEP"; else set -- --downstream; fi
          inv diff --pending "$@" --report left.json
          echo "steps=$(jq '.steps | length' left.json)" >> "$GITHUB_OUTPUT"
      - uses: actions/upload-artifact@v4
        with:
          name: left
          path: left.json
          overwrite: true
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs
          path: ~/.cache/pulumi-pipeline/runs/*/*.log
          overwrite: true

  # A job of its own, so that other merges don't queue behind it while it waits for a person.
  review:
    needs: apply
    if: needs.apply.outputs.left != '0'
    runs-on: ubuntu-latest
    # Give this environment required reviewers. They read the plan in the run's summary.
    environment: second-review
    steps:
      # GitHub makes an environment that doesn't exist, with no reviewers, and then waits for nobody.
      - name: Stop unless a person has approved
        shell: bash # With pipefail.
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          gh api "repos/$GITHUB_REPOSITORY/actions/runs/$GITHUB_RUN_ID/approvals" |
            jq -e 'any(.state == "approved" and any(.environments[]; .name == "second-review"))' || {
            echo "::error::Nobody approved this plan. Give the environment second-review required reviewers."
            exit 1
          }

  apply-after-review:
    needs: review
    runs-on: ubuntu-latest
    concurrency:
      group: apply
      queue: max
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: ./.github/actions/setup
      - uses: actions/download-artifact@v4
        with:
          name: left
      - run: inv deploy --approved left.json
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs-after-review
          path: ~/.cache/pulumi-pipeline/runs/*/*.log
          overwrite: true
