"""The runner of a step written in Python."""
