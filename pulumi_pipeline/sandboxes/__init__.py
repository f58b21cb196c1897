"""Sandboxes: named, short-lived copies of stacks. `entry.py` turns a run into one on the copies."""
