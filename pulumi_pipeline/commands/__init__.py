"""The verbs and their options, defined once, and the Invoke, command-line and pre-commit fronts."""
