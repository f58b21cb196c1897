"""One module for each verb, with a `run(call)` that carries it out."""
