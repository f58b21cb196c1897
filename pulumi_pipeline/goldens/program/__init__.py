"""Starts a stack's program, with its config, against the mocks."""
