"""Verified roll-outs: checks and bake times, as reasons for a delete or a promotion to wait."""
