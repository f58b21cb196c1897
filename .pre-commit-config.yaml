# The canary of this checkout, from its activated environment. To turn it on: pre-commit install
default_install_hook_types: [pre-commit, pre-push]
repos:
  - repo: local
    hooks:
      - id: leak-canary
        name: leak canary
        entry: pulumi-pipeline leak-canary --staged
        language: system
        stages: [pre-commit]
        always_run: true
        args: [--]
        require_serial: true
      - id: leak-canary-push
        name: leak canary, on every pushed commit
        entry: pulumi-pipeline leak-canary --push
        language: system
        stages: [pre-push]
        always_run: true
        pass_filenames: false
