"""What a `tasks.py` can add: steps written in Python, hooks and input resolvers."""
