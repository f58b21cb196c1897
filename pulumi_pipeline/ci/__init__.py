"""Hands a deploy to the runners of a CI system, and merges their reports."""
