"""Finds and installs what a stack's program needs to run: its language host, interpreter and dependencies."""
