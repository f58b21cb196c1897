"""Runs a preview, `up`, refresh or destroy, and reads its events into a plan."""
