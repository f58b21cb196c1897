"""Moves resources from the state of one stack to that of another, as `moved` in the config asks."""
