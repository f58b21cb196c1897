"""Works out which files belong to each step, and which of them have changed."""
