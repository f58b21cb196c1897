# One wave of apply-many.yml.
name: wave
on:
  workflow_call:
    inputs:
      matrix:
        type: string
        required: true
permissions:
  contents: read
  id-token: write
jobs:
  deploy:
    name: ${{ matrix.name }}
    strategy:
      fail-fast: false # Cancelling a job would kill its apply.
      matrix: ${{ fromJSON(inputs.matrix) }}
    runs-on: ubuntu-latest
    environment: ${{ matrix.stack }}
    env:
      PULUMI_ACCESS_TOKEN: ${{ secrets.PULUMI_ACCESS_TOKEN }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: ./.github/actions/setup
      - run: bash -c "$COMMAND"
        env:
          COMMAND: ${{ matrix.command }}
      - if: always()
        uses: actions/upload-artifact@v4
        with:
          name: job-${{ matrix.job }}
          path: pipeline-reports/
          overwrite: true
      - if: failure()
        uses: actions/upload-artifact@v4
        with:
          name: logs-${{ matrix.job }}
          path: ~/.cache/pulumi-pipeline/runs/*/*.log
          overwrite: true
