"""What a stack's program needs in order to run: its language host, interpreter and dependencies."""
