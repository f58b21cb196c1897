name: Set up
description: Installs Pulumi, pulumi-pipeline and each project's dependencies.
runs:
  using: composite
  steps:
    - uses: actions/setup-python@v5
      with:
        python-version: "3.12"
    - uses: pulumi/actions@v6 # With no command, this only installs the CLI.
    # For credentials by OIDC, which the workflows' `id-token: write` allows, add your cloud's action:
    # - uses: aws-actions/configure-aws-credentials@v4
    #   with: {role-to-assume: "<the role's ARN>", aws-region: "<a region>"}
    - run: |
        python3 -m pip install --quiet --requirement requirements.txt
        pulumi-pipeline install
      shell: bash
