"""Reads a stack's state, history and locks from its backend."""
