"""One file a gate: it says when it is asked, and gathers its own facts. `registry.py` lists them."""
