# Each hook asks git itself what is being published: pre-commit leaves out deleted and renamed files.
- id: leak-canary
  name: leak canary
  description: Refuse a commit that adds a credential, an account id or a host name.
  entry: pulumi-pipeline leak-canary --staged
  language: python
  stages: [pre-commit, pre-merge-commit]
  always_run: true
  # The names are for `pre-commit run --all-files` and `--files`. One may start with a dash.
  args: [--]
  types: []
  types_or: [file, symlink]
  require_serial: true
  minimum_pre_commit_version: 3.2.0

- id: leak-canary-push
  name: leak canary, on every pushed commit
  description: Refuse a push in which any commit, file name or message holds one.
  entry: pulumi-pipeline leak-canary --push
  language: python
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  minimum_pre_commit_version: 3.2.0

- id: preview-changed
  name: preview changed stacks
  description: Preview the steps that a push changes, and the consumers that they affect.
  entry: pulumi-pipeline preview-changed
  language: python
  stages: [pre-push]
  always_run: true
  pass_filenames: false
  verbose: true
  minimum_pre_commit_version: 3.2.0
