"""One file a gate: facts in, verdict out. None prints or exits."""
