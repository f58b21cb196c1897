"""The only code that starts a step."""
