#!/bin/sh
# Installs pulumi-pipeline, which requirements.txt pins, and then each project's own dependencies.
set -eu
python3 -m pip install --quiet --requirement requirements.txt

git ls-files -z ':(glob)deploy/**/Pulumi.yaml' ':(glob)deploy/**/Pulumi.yml' | xargs -0 -r -n 1 sh -euc '
  cd "$(dirname "$1")"
  # A project with none of these uses what is installed above.
  for file in requirements.txt pyproject.toml package.json go.mod pom.xml ./*.csproj; do
    if [ -e "$file" ]; then exec pulumi install --non-interactive; fi
  done
' install
