# Fails, with exit 3, when something was changed outside Pulumi.
name: drift
on:
  schedule:
    - cron: "17 3 * * *"
  workflow_dispatch:
permissions:
  contents: read
  id-token: write
env:
  PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
jobs:
  drift:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: ./.github/actions/setup
      - run: inv drift
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs
          path: ~/.cache/pulumi-pipeline/runs/*/*.log
          overwrite: true
