"""Times and weighs commands."""

import statistics
import subprocess
import time
from contextlib import suppress
from typing import NamedTuple

import psutil

from tests.support.sandbox import BIN, PROGRAMS, Sandbox


class Row(NamedTuple):
    label: str
    ours: float
    baseline: float
    # The highest ratio that meets the target.
    target: float | None = None
    unit: str = "s"

    def __str__(self):
        ratio = self.ours / self.baseline
        verdict = f"<= {self.target:g}, {'met' if ratio <= self.target else 'MISSED'}" if self.target else ""
        figures = "".join(
            f"{value:.2f} {self.unit}".replace(".00 MB", " MB").rjust(10)
            for value in (self.ours, self.baseline)
        )
        return f"{self.label:62}{figures}{ratio:8.2f}  {verdict}".rstrip()


def new_estate(folder):
    """As a user has it: with the real pip, and with nothing said about bytecode."""
    estate = Sandbox.create(folder)
    estate.env["PYTHONPATH"] = str(PROGRAMS)
    del estate.env["PYTHONDONTWRITEBYTECODE"], estate.env["GOGC"]
    estate.write(".git/info/exclude", "__pycache__/\n")
    return estate


def ours(estate, line):
    program, *words = line.split()
    done = subprocess.run(
        [BIN / program, *words],
        cwd=estate.root,
        env=estate.env,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
    )
    assert done.returncode == 0, done.stdout[-2000:] + done.stderr
    return done.stdout


def seconds(work):
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def race(*runners, rounds):
    """The median time of each. They take turns, so that a busy machine slows both."""
    times = [list(map(seconds, runners)) for _ in range(rounds)]
    return tuple(map(statistics.median, zip(*times, strict=True)))


def weigh(estate, line, children=False):
    """A command's seconds, and its peak resident megabytes: its own, or with all that it starts."""
    program, *words = line.split()
    start, peak = time.perf_counter(), 0
    quiet = {"stdin": subprocess.DEVNULL, "stdout": subprocess.DEVNULL}
    with psutil.Popen([BIN / program, *words], cwd=estate.root, env=estate.env, **quiet) as process:
        while process.poll() is None:
            with suppress(psutil.Error):
                family = [process, *(process.children(recursive=True) if children else ())]
                peak = max(peak, sum(each.memory_info().rss for each in family))
            time.sleep(0.2 if children else 0.005)
    assert process.returncode == 0, line
    return time.perf_counter() - start, round(peak / 2**20)
