leak_canary:
  # Made-up stacks as a release stored them, which later ones must still read.
  exclude: ["tests/release/*/backend/**"]
