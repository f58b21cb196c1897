# On merge, applies whatever isn't applied as it now stands.
name: apply-pending
on:
  push:
    branches: [main]
  workflow_dispatch:
permissions:
  contents: read
  id-token: write
concurrency:
  group: apply
  queue: max # By default, a third merge cancels the second's turn.
env:
  PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
jobs:
  apply:
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: ./.github/actions/setup
      - run: inv deploy --pending --downstream
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs
          path: ~/.cache/pulumi-pipeline/runs/*/*.log
          overwrite: true
