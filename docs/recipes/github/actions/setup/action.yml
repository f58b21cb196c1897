name: Set up
description: Installs Pulumi, pulumi-pipeline and each project's dependencies.
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v5
      with:
        python-version: "3.12"
    - uses: pulumi/actions@v6 # With no command, this only installs the CLI.
    - run: sh ci/install.sh
      shell: bash
