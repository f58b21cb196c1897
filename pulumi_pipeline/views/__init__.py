"""The verbs that only look: `list`, `graph`, `status` and `doctor`."""
