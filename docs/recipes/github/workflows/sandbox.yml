# Gives each pull request a sandbox of the dev stacks that it changes, and destroys it on close.
name: sandbox
on:
  pull_request:
    types: [opened, reopened, synchronize, closed]
  schedule:
    - cron: "43 2 * * *"
permissions:
  contents: read
  pull-requests: write
  id-token: write # For cloud credentials by OIDC.
concurrency:
  group: sandbox-${{ github.event.number }}
env:
  PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
  SANDBOX: pr-${{ github.event.number }}
jobs:
  deploy:
    # A fork's pull request gets no secrets.
    if: github.event.pull_request.head.repo.full_name == github.repository && github.event.action != 'closed'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: ./.github/actions/setup
      - run: >-
          inv deploy --stack dev --since "origin/$GITHUB_BASE_REF" --downstream
          --sandbox "$SANDBOX" --until 3d --report report.json
      - name: Comment, if the outputs changed
        # As a review, since preview.yml overwrites the last comment.
        run: |
          changes=$(jq '[.steps[].outputs | .added + .changed + .removed] | add | length' report.json)
          if [ "$changes" -gt 0 ]; then
            inv outputs --sandbox "$SANDBOX" > outputs.txt
            { printf 'The outputs of the sandbox %s:\n\n' "$SANDBOX"; sed 's/^/    /' outputs.txt; } > comment.md
            gh pr review "$NUMBER" --comment --body-file comment.md
          fi
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs
          path: ~/.cache/pulumi-pipeline/runs/*/*.log
          overwrite: true
  destroy:
    if: github.event.pull_request.head.repo.full_name == github.repository && github.event.action == 'closed'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          ref: ${{ github.event.repository.default_branch }} # The pull request's branch may be gone.
      - uses: ./.github/actions/setup
      - run: inv destroy --sandbox "$SANDBOX" --yes
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs
          path: ~/.cache/pulumi-pipeline/runs/*/*.log
          overwrite: true
  expire:
    if: github.event_name == 'schedule'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/setup
      - run: inv destroy --expired --yes
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs
          path: ~/.cache/pulumi-pipeline/runs/*/*.log
          overwrite: true
