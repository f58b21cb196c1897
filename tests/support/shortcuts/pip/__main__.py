"""Pulumi runs `pip list` in every operation, to find providers' SDKs. The tests' programs use none, and
the real answer would take a third of the suite's time."""

import sys

if sys.argv[1:2] != ["list"]:
    sys.exit("This stand-in only lists. Take tests/support/shortcuts off PYTHONPATH to use the real pip.")
print("[]")
