"""The gates, one in each file. `gate.py` has their base class, and `registry.py` lists and asks them."""
