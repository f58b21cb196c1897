"""Finds the paths that differ from a base commit and the steps that own them, for `--changed`."""

import os
from collections.abc import Callable, Iterable

from msgspec import Struct

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.repository.commits import is_shallow, merge_base, paths_between, resolve, uncommitted
from pulumi_pipeline.repository.git import Git
from pulumi_pipeline.repository.remote import ORIGIN, default_branch
from pulumi_pipeline.workspace.changes.files import StepFiles
from pulumi_pipeline.workspace.changes.orphans import orphan_warnings
from pulumi_pipeline.workspace.graph.selection import check_readable, passed_over

DEEPEN = "Run `git fetch --unshallow origin`. In CI set `fetch-depth: 0` (GitHub) or `GIT_DEPTH: 0` (GitLab)."


class Changes(Struct, frozen=True):
    by_step: dict[str, list[str]]
    unowned: list[str]
    warnings: list[str]
    # What the deleted files leave deployed, and how to destroy it.
    orphans: list[str] = []


def find_base(git: Git, since: str | None, tip: str = "HEAD") -> tuple[str, str]:
    """Return the merge base with `since`, by default origin's default branch, and the name that was used."""
    if since is None:
        branch = default_branch(git)
        if branch is None:
            raise PipelineError(
                "--changed compares with origin's default branch, and this clone has none.",
                "Name what to compare with: --since REF.",
            )
        since = f"{ORIGIN}/{branch}"
    commit = resolve(git, since)
    base = commit and merge_base(git, commit, tip)
    if base:
        return base, since
    branch = since.removeprefix(f"{ORIGIN}/")
    fetch = f"Fetch it: git fetch origin {branch}:refs/remotes/{since}" if branch != since else ""
    if is_shallow(git):
        raise PipelineError(
            f"This clone is shallow, and has no merge base with {since}, so what changed can't be told.",
            f"{DEEPEN} {fetch if commit is None else ''}".strip(),
        )
    if commit is None:
        raise PipelineError(
            f"This clone has no commit called {since}.", fetch or "Check the name, or fetch it."
        )
    raise PipelineError(f"{since} and {tip} share no history.", "Name another base with --since.")


def paths_since(git: Git, base: str) -> list[str]:
    """List the paths that differ between a commit and the work tree, untracked files included."""
    return sorted({*paths_between(git, base), *(entry.path for entry in uncommitted(git))})


def attribute(
    files: StepFiles, paths: Iterable[str], owners: Callable[[str], set[str]], *, ask_backend: bool = False
) -> Changes:
    owners_of = {path: owners(path) for path in paths}
    by_step = grouped((step, path) for path, steps in owners_of.items() for step in steps)
    unowned = [path for path, steps in owners_of.items() if not steps]
    gone = [path for path in owners_of if not os.path.lexists(files.estate.root / path)]
    in_use = set(files.estate.scopes_in_use())
    without_steps = {scope for path in unowned for scope in files.programs_of(path)}
    check_readable(files.estate, without_steps & in_use)
    warnings = [*passed_over(files.estate, sorted(without_steps & in_use)), *sorted(files.packages.warnings)]
    orphans: list[str] = []
    if gone:
        orphans += orphan_warnings(files, gone, ask_backend=ask_backend)
    return Changes(dict(by_step), unowned, warnings, orphans)
