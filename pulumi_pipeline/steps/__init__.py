"""What a step does: the Pulumi step, and steps written in Python."""
