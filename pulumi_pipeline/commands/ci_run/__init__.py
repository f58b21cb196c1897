"""What `ci-run` does for each event. All of it goes through the engine, as the other verbs do."""
