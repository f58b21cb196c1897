"""Finds the repository's projects and stacks."""
