"""The leak canary's CPU time, beside baselines run on the same machine.

`python -m tests.benchmarks.canary [REPOSITORY]` compares it with the gitleaks on PATH, in recall too.
"""

import json
import os
import random
import resource
import subprocess
import sys
import tempfile
from pathlib import Path

from tests.leaks.examples import cases

FILES = 2327
BYTES = 21_000_000
ROUNDS = 9

_CANARY = [str(Path(sys.executable).with_name("pulumi-pipeline")), "leak-canary"]
_GITLEAKS = ["gitleaks", "dir", ".", "--log-level=error", "--no-banner", "--max-decode-depth=3"]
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


def beside_gitleaks(repository: Path | None) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(scratch, "corpus")
        # The tests hold the rules to another seed's values.
        examples = list(cases(seed=1))
        for number, (_, path, leak, near_miss) in enumerate(examples):
            for kind, content in (("leak", leak), ("miss", near_miss)):
                file = corpus / kind / str(number) / path
                file.parent.mkdir(parents=True)
                file.write_text(content)
        ours = json.loads(_run([*_CANARY, "--json", "."], corpus))["findings"]
        theirs = json.loads(_run([*_GITLEAKS, "--report-format=json", "--report-path=-"], corpus))
        for name, paths in (
            ("leak-canary", {each["path"] for each in ours}),
            ("gitleaks", {each["File"] for each in theirs}),
        ):
            found = sum(path.startswith("leak/") for path in paths)
            print(f"{name}: {found} of {len(examples)} leaks, and {len(paths) - found} of their near misses")
        estate = repository or _synthetic_estate(Path(scratch, "estate"))
        print(
            "CPU seconds: leak-canary {:.2f}, gitleaks {:.2f}".format(*_race(_CANARY, _GITLEAKS, estate, 2))
        )


def _race(ours: list[str], baseline: list[str], folder: Path, rounds: int = ROUNDS) -> tuple[float, float]:
    """The best time of each. They take turns, so that a busy machine slows both."""
    times = [(_seconds(ours, folder), _seconds(baseline, folder)) for _ in range(rounds)]
    return min(first for first, _ in times), min(second for _, second in times)


def _seconds(command: list[str], folder: Path) -> float:
    """Of all its processes and threads."""
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    _run(command, folder)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def _run(command: list[str], folder: Path) -> str:
    done = subprocess.run(
        command, cwd=folder, env=_AS_INSTALLED, capture_output=True, text=True, errors="replace"
    )
    # Exit 1 is a finding for the canary, and none for grep. A crash exits 1 too, but not silently.
    if done.returncode > 1 or (done.stderr and not done.stderr.startswith("leak-canary: ")):
        raise RuntimeError(f"{command[0]} failed in {folder}: {done.stderr}")
    return done.stdout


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


if __name__ == "__main__":
    beside_gitleaks(Path(sys.argv[1]) if sys.argv[1:] else None)
