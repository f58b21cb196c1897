"""What a step does: one `Runner` protocol, and a package for each kind of step."""
