"""Seeds for the property tests that run real Pulumi, and so can afford only a few in each run."""

import os


def seeds_on_backends(usual):
    """Each seed, and whether it runs on the stand-in for Pulumi Cloud. `SEEDS=10-20` asks for others."""
    first, _, last = os.environ.get("SEEDS", f"0-{usual - 1}").partition("-")
    return [(seed, seed % 2 == 1) for seed in range(int(first), int(last or first) + 1)]
