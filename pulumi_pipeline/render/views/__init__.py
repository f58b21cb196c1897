"""Shows the answers of the read-only verbs."""
