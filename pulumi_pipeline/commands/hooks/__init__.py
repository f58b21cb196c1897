"""What the pre-commit hooks need beyond the verbs."""
