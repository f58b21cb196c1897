"""Runs ours beside each baseline, and prints the ratios. Give names to run only those benchmarks."""

import argparse
import os
import platform
import subprocess
import tempfile
from functools import partial
from pathlib import Path

from tests.benchmarks import canary, carried, outside, overhead, runs, scale
from tests.benchmarks.timing import Row

BENCHMARKS = {
    "one": runs.one_diff,
    "diff": runs.diff_all,
    "deploy": runs.deploy_all,
    "carried-diff": carried.carried_diff,
    "carried-deploy": carried.carried_deploy,
    "library": carried.library,
    "cutover": carried.cutover,
    "hundred": partial(carried.hundred_stacks, on_service=False),
    "hundred-service": partial(carried.hundred_stacks, on_service=True),
    "parallel": runs.parallelism,
    "list": scale.listing,
    "stacks": scale.many_stacks,
    "overhead": overhead.large_runs,
    "state": scale.large_state,
    "outside": outside.other_stacks,
    "canary": None,
}


def main():
    parser = argparse.ArgumentParser(prog="bench", description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=", ".join(BENCHMARKS))
    parser.add_argument(
        "--repository", type=Path, help="A clone for the canary to scan. Default: a made-up one."
    )
    given = parser.parse_args()
    if unknown := set(given.names) - BENCHMARKS.keys():
        parser.error(f"no benchmark is called {', '.join(sorted(unknown))}")
    pulumi = subprocess.check_output(["pulumi", "version"], text=True).strip()
    print(
        f"{os.cpu_count()} cores, {platform.system()}, Python {platform.python_version()}, Pulumi {pulumi}\n"
    )
    print(f"{'':62}{'ours':>10}{'baseline':>10}{'ratio':>8}  target")
    for name in given.names or BENCHMARKS:
        with tempfile.TemporaryDirectory(prefix="bench-") as folder:
            measure = BENCHMARKS[name]
            rows = (
                measure(Path(folder)) if measure else (Row(*row) for row in canary.measure(given.repository))
            )
            for row in rows:
                print(row, flush=True)


if __name__ == "__main__":
    main()
