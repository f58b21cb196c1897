"""The sample estate, and a tour that runs the tasks as a user would."""
