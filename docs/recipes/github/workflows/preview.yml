# Comments the plan on a pull request, and keeps it for apply-approved.yml.
name: preview
on: pull_request
permissions:
  contents: read
  id-token: write
  pull-requests: write
concurrency:
  group: preview-${{ github.event.number }}
  cancel-in-progress: true
env:
  PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
jobs:
  preview:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: ./.github/actions/setup
      - run: inv diff --since "origin/$GITHUB_BASE_REF" --downstream --report plan.md --report plan.json
      - if: ${{ !cancelled() && hashFiles('plan.md') != '' }}
        run: gh pr comment "$NUMBER" --body-file plan.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.number }}
      - uses: actions/upload-artifact@v4
        with:
          name: plan
          path: plan.json
          overwrite: true
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs
          path: ~/.cache/pulumi-pipeline/runs/*/*.log
          overwrite: true
