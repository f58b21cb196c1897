"""Writes a report as a pull request's comment."""
