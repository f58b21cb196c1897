"""How long the leak canary takes, beside baselines run on the same machine."""

import os
import random
import subprocess
import sys
import tempfile
import time
from pathlib import Path

FILES = 2327
BYTES = 21_000_000
ROUNDS = 9

_CANARY = [str(Path(sys.executable).with_name("pulumi-pipeline")), "leak-canary"]
# An installed package has its bytecode.
_AS_INSTALLED = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}
_EIGHT_PATTERNS = (
    r"\b[0-9]{12}\b",
    r"arn:aws[a-z-]*:[a-z0-9-]+:[a-z0-9-]*:[0-9]{12}",
    r"[0-9]{12}\.dkr\.ecr\.",
    r"\.svc\.cluster\.local",
    r"\bA[KS]IA[A-Z0-9]{16}\b",
    r"gh[pousr]_[A-Za-z0-9]{36}",
    r"-----BEGIN [A-Z ]*PRIVATE KEY",
    r"://[^/:@\s]+:[^/@\s]+@",
)
_WORDS = (
    "import pulumi config secret bucket region cluster name value policy role token password environment "
    "namespace Output True None 8080 eu-west-1 https://example.com/docs/guide tags aws:iam/role"
)


def measure(repository: Path | None) -> list[tuple[str, float, float, float]]:
    """Rows of a label, our seconds, the baseline's seconds, and the ratio that is the target."""
    with tempfile.TemporaryDirectory() as scratch:
        estate = repository or _synthetic_estate(Path(scratch, "estate"))
        grep = ["git", "grep", "-IP", *(word for pattern in _EIGHT_PATTERNS for word in ("-e", pattern))]
        commit = _one_staged_file(Path(scratch, "commit"))
        staged, import_git = [*_CANARY, "--staged"], [sys.executable, "-c", "import git"]
        rows = [
            ("leak-canary, all files, against git grep -P", *_race(_CANARY, grep, estate), 8.0),
            ("leak-canary, one staged file, against import git", *_race(staged, import_git, commit), 2.0),
        ]
        (commit / ".pulumi-pipeline.yaml").write_text(
            "leak_canary: {patterns: {host: corp-host}, exclude: [a]}"
        )
        return [*rows, ("leak-canary, the same with a config", *_race(staged, import_git, commit), 2.0)]


def _race(ours: list[str], baseline: list[str], folder: Path) -> tuple[float, float]:
    """The best time of each. They take turns, so that a busy machine slows both."""
    times = [(_seconds(ours, folder), _seconds(baseline, folder)) for _ in range(ROUNDS)]
    return min(first for first, _ in times), min(second for _, second in times)


def _seconds(command: list[str], folder: Path) -> float:
    start = time.perf_counter()
    done = subprocess.run(
        command, cwd=folder, env=_AS_INSTALLED, capture_output=True, text=True, errors="replace"
    )
    seconds = time.perf_counter() - start
    # Exit 1 is a finding for the canary, and none for grep. A crash exits 1 too, but not silently.
    if done.returncode > 1 or done.stderr:
        raise RuntimeError(f"{command[0]} failed in {folder}: {done.stderr}")
    return seconds


def _synthetic_estate(root: Path) -> Path:
    chance, words = random.Random(0), _WORDS.split()
    lines = ["    {}_{} = {}({}, {}: '{}')\n".format(*chance.choices(words, k=6)) for _ in range(5000)]
    lines_per_file = BYTES * len(lines) // sum(map(len, lines)) // FILES
    for number in range(FILES):
        name = f"Pulumi.stack{number}.yaml" if number % 8 == 0 else f"module{number}.py"
        file = root / f"scope{number % 84}" / name
        file.parent.mkdir(parents=True, exist_ok=True)
        leak = f"arn:aws:iam::{481_516_234_271 + number}:root\n" if number % 4 == 0 else ""
        file.write_text("".join(chance.choices(lines, k=lines_per_file)) + leak)
    _git(root, "init", "-q")
    _git(root, "add", ".")
    return root


def _one_staged_file(root: Path) -> Path:
    root.mkdir()
    _git(root, "init", "-q")
    _git(
        root,
        "-c",
        "user.name=Bench",
        "-c",
        "user.email=b@example.com",
        "commit",
        "--allow-empty",
        "-m",
        "Start",
    )
    (root / "program.py").write_text(f"{_WORDS}\n" * 50)
    _git(root, "add", ".")
    return root


def _git(root: Path, *arguments: str) -> None:
    environment = os.environ | {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
    subprocess.run(["git", *arguments], cwd=root, env=environment, check=True, capture_output=True)
