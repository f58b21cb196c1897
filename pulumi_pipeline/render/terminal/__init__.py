"""Shows a run, its plan and its report in a terminal or a CI system's log."""
