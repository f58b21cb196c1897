"""Finds a test file's estate, and the stacks in it that patterns name."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any

from pulumi_pipeline.model.errors import PipelineError, did_you_mean
from pulumi_pipeline.model.ids import check_pattern, matches, matches_any
from pulumi_pipeline.repository.git import find_root
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE
from pulumi_pipeline.workspace.discovery.estate import Estate, load_estate


def estate_of(test_file: Path, pytest_root: Path) -> Estate:
    """Load the estate of the nearest config file in the test's repository."""
    repository = find_root(test_file.parent)
    for folder in test_file.resolve().parents:
        if folder == repository or (folder / CONFIG_FILE).exists():
            return load_estate(folder)
    return load_estate(pytest_root)


def select(steps: Iterable[str], patterns: Sequence[str]) -> list[str]:
    known = sorted(steps)
    for pattern in patterns:
        check_pattern(pattern)
        if not any(matches(pattern, step) for step in known):
            raise PipelineError(
                f"No stack matches {pattern}.",
                did_you_mean(pattern, known) or "`pulumi-pipeline list` shows the stacks.",
            )
    return [step for step in known if matches_any(patterns, step)]


def as_list(one_or_many: str | Sequence[str]) -> list[str]:
    one = isinstance(one_or_many, str) or not isinstance(one_or_many, Iterable)
    patterns: list[Any] = [one_or_many] if one else list(one_or_many)
    for pattern in patterns:
        if not isinstance(pattern, str):
            raise TypeError(f"A pattern must be a string, and {pattern!r} is not.")
    return patterns
