# No edges are declared here. The pipeline finds them by previewing.
scopes_dir: deploy
watch: {"*/*": ["lib/**"]}
protected_stacks: ["*/prod"]
promotion: {prod: dev}
settings:
  "app/*": {verify: python smoke.py, verify_for: 2s}
