# On merge, applies what is pending on many runners, a wave at a time.
name: apply-many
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
  plan:
    if: github.ref == 'refs/heads/main'
    runs-on: ubuntu-latest
    outputs:
      jobs: ${{ steps.plan.outputs.jobs }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: ./.github/actions/setup
      - id: plan
        run: |
          inv ci --for github --pending --downstream --waves 10 --output jobs.json
          echo "jobs=$(jq -c . jobs.json)" >> "$GITHUB_OUTPUT"

  wave-1:
    needs: plan
    if: fromJSON(needs.plan.outputs.jobs).waves[0] != null
    uses: ./.github/workflows/wave.yml
    with:
      matrix: ${{ toJSON(fromJSON(needs.plan.outputs.jobs).waves[0]) }}
    secrets: inherit
  wave-2:
    needs: [plan, wave-1]
    if: fromJSON(needs.plan.outputs.jobs).waves[1] != null
    uses: ./.github/workflows/wave.yml
    with:
      matrix: ${{ toJSON(fromJSON(needs.plan.outputs.jobs).waves[1]) }}
    secrets: inherit
  wave-3:
    needs: [plan, wave-2]
    if: fromJSON(needs.plan.outputs.jobs).waves[2] != null
    uses: ./.github/workflows/wave.yml
    with:
      matrix: ${{ toJSON(fromJSON(needs.plan.outputs.jobs).waves[2]) }}
    secrets: inherit
  wave-4:
    needs: [plan, wave-3]
    if: fromJSON(needs.plan.outputs.jobs).waves[3] != null
    uses: ./.github/workflows/wave.yml
    with:
      matrix: ${{ toJSON(fromJSON(needs.plan.outputs.jobs).waves[3]) }}
    secrets: inherit
  wave-5:
    needs: [plan, wave-4]
    if: fromJSON(needs.plan.outputs.jobs).waves[4] != null
    uses: ./.github/workflows/wave.yml
    with:
      matrix: ${{ toJSON(fromJSON(needs.plan.outputs.jobs).waves[4]) }}
    secrets: inherit
  wave-6:
    needs: [plan, wave-5]
    if: fromJSON(needs.plan.outputs.jobs).waves[5] != null
    uses: ./.github/workflows/wave.yml
    with:
      matrix: ${{ toJSON(fromJSON(needs.plan.outputs.jobs).waves[5]) }}
    secrets: inherit
  wave-7:
    needs: [plan, wave-6]
    if: fromJSON(needs.plan.outputs.jobs).waves[6] != null
    uses: ./.github/workflows/wave.yml
    with:
      matrix: ${{ toJSON(fromJSON(needs.plan.outputs.jobs).waves[6]) }}
    secrets: inherit
  wave-8:
    needs: [plan, wave-7]
    if: fromJSON(needs.plan.outputs.jobs).waves[7] != null
    uses: ./.github/workflows/wave.yml
    with:
      matrix: ${{ toJSON(fromJSON(needs.plan.outputs.jobs).waves[7]) }}
    secrets: inherit
  wave-9:
    needs: [plan, wave-8]
    if: fromJSON(needs.plan.outputs.jobs).waves[8] != null
    uses: ./.github/workflows/wave.yml
    with:
      matrix: ${{ toJSON(fromJSON(needs.plan.outputs.jobs).waves[8]) }}
    secrets: inherit
  wave-10:
    needs: [plan, wave-9]
    if: fromJSON(needs.plan.outputs.jobs).waves[9] != null
    uses: ./.github/workflows/wave.yml
    with:
      matrix: ${{ toJSON(fromJSON(needs.plan.outputs.jobs).waves[9]) }}
    secrets: inherit

  report:
    needs: [plan, wave-1, wave-2, wave-3, wave-4, wave-5, wave-6, wave-7, wave-8, wave-9, wave-10]
    if: ${{ !cancelled() && needs.plan.result == 'success' && needs.wave-1.result != 'skipped' }}
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: ./.github/actions/setup
      - uses: actions/download-artifact@v4
        with:
          pattern: job-*
          path: pipeline-reports
          merge-multiple: true
      - run: bash -c "$COMMAND"
        env:
          COMMAND: ${{ fromJSON(needs.plan.outputs.jobs).merge }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: report
          path: pipeline-report.*
          overwrite: true
