"""`--changed`: the paths that differ from a base, and the steps that they belong to."""

import os
import posixpath
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator

from msgspec import Struct

from pulumi_pipeline.estate.discovery import PROJECT_FILES, STACK_FILE
from pulumi_pipeline.estate.files import StepFiles
from pulumi_pipeline.estate.links import path_and_folders
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.ids import matches_any
from pulumi_pipeline.model.wording import command, some
from pulumi_pipeline.repository.commits import is_shallow, merge_base, paths_between, resolve, uncommitted
from pulumi_pipeline.repository.git import Git
from pulumi_pipeline.repository.remote import ORIGIN, default_branch

DEEPEN = "Run `git fetch --unshallow origin`. In CI set `fetch-depth: 0` (GitHub) or `GIT_DEPTH: 0` (GitLab)."


class Changes(Struct, frozen=True):
    by_step: dict[str, list[str]]
    unowned: list[str]
    warnings: list[str]


def find_base(git: Git, since: str | None, tip: str = "HEAD") -> tuple[str, str]:
    """The merge base with `since`, or with origin's default branch; and that name."""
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
    """Uncommitted work included. A file that git doesn't track yet is only in its status."""
    return sorted({*paths_between(git, base), *(entry.path for entry in uncommitted(git))})


def attribute(files: StepFiles, paths: Iterable[str], owners: Callable[[str], set[str]]) -> Changes:
    by_step = defaultdict(list)
    unowned, gone = [], []
    for path in paths:
        steps = owners(path)
        for step in steps:
            by_step[step].append(path)
        if not steps:
            unowned.append(path)
        if not os.path.lexists(files.estate.root / path):
            gone.append(path)
    return Changes(dict(by_step), unowned, list(_orphans(files, gone)))


def _orphans(files: StepFiles, gone: list[str]) -> Iterator[str]:
    """Deleting a stack's file deletes nothing that it manages."""
    estate = files.estate
    folders = {posixpath.dirname(path) for path in gone if posixpath.basename(path) in PROJECT_FILES}
    for path in gone:
        found = STACK_FILE.fullmatch(posixpath.basename(path))
        if not found:
            continue
        steps = files.as_stack_file(path)
        folder = next((each for each in path_and_folders(path) if each in folders), None)
        if steps is None and folder and (estate.root / folder).is_relative_to(estate.scopes_dir):
            steps = [f"{os.path.relpath(estate.root / folder, estate.scopes_dir)}/{found[1]}"]
        lost = [
            step
            for step in steps or ()
            if step not in estate.stacks
            and not step.endswith(".deploy")
            and not matches_any(estate.config.exclude, step)
        ]
        if lost:
            yield (
                f"{path} was deleted, so the resources of {some(lost)} may now be orphaned. To destroy them, "
                f"restore the deleted files and run: {command('destroy', lost, '--remove')}"
            )
