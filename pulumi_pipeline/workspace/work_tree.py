"""The uncommitted files that `checkout` cares about."""

import os
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.request import Request
from pulumi_pipeline.repository.commits import Uncommitted, content_at, uncommitted
from pulumi_pipeline.system.debug_log import ignoring
from pulumi_pipeline.workspace.config.documents import read_bytes
from pulumi_pipeline.workspace.discovery.stack_file import only_gained_a_key, parse_stack_file
from pulumi_pipeline.workspace.pipeline import Pipeline


def is_open_as(file: Path, descriptors: Iterable[int]) -> bool:
    """As in `inv deploy --json > report.json`, where the shell makes the file before we start."""
    with suppress(OSError):
        status = file.stat()
        return any(os.path.samestat(status, os.fstat(number)) for number in descriptors)
    return False


def last_written(file: Path) -> tuple[int, int] | None:
    try:
        status = file.lstat()
    except OSError:
        return None
    return status.st_ctime_ns, status.st_size


def never_committed(pipeline: Pipeline) -> set[str]:
    """The declared inputs and generated files, which a deploy may take uncommitted."""
    inputs = {os.path.normpath(declared.path) for declared in pipeline.config.inputs}
    return inputs | {step.writes for step in pipeline.python.values() if step.writes}


class WorkTree:
    def __init__(self, pipeline: Pipeline, request: Request) -> None:
        self._pipeline = pipeline
        self._outputs = request.output_descriptors
        self._written: dict[str, tuple[int, int] | None] = {}
        # Untracked files that came while a hook or Python step ran, as from a command that it started.
        self.appeared: set[str] = set()
        # The stack files that gained a salt or key as their stacks were created.
        self.gained_keys: set[str] = set()
        self._overlooked = {pipeline.estate.relative(file.resolve()) for file in request.report_files}
        self._overlooked |= never_committed(pipeline)

    def uncommitted(self) -> list[Uncommitted]:
        git = self._pipeline.git
        return [entry for entry in (uncommitted(git) if git else ()) if not self._is_overlooked(entry)]

    @contextmanager
    def noting_writes(self, written: Collection[str], *, may_write_more: bool) -> Iterator[None]:
        """Around a hook or a Python step. `written` gains the paths that it is known to have written.

        Only git can tell the rest. A file's times can't: a chmod changes them, and a moved folder keeps them.
        """
        before = set(self.uncommitted()) if may_write_more else None
        try:
            yield
        finally:
            files = [Path(path).resolve() for path in list(written)]
            self._written.update({self._pipeline.estate.relative(file): last_written(file) for file in files})
            if before is not None:
                self.appeared.update(each.path for each in set(self.uncommitted()) - before if each.untracked)

    def is_the_runs_own(self, path: str) -> bool:
        """A file that the run wrote counts only until someone else writes to it."""
        file = self._pipeline.estate.root / path
        return (
            path in self._overlooked
            or self._pipeline.is_ours(path)
            or is_open_as(file, self._outputs)
            or (path in self._written and self._written[path] == last_written(file))
        )

    def _is_overlooked(self, entry: Uncommitted) -> bool:
        return self.is_the_runs_own(entry.path) or (
            not entry.untracked and self._only_gained_a_key(entry.path)
        )

    def _only_gained_a_key(self, path: str) -> bool:
        git = self._pipeline.git
        if git and self._pipeline.files.as_stack_file(path):
            with ignoring(PipelineError, doing=f"comparing {path} with HEAD"):
                old = parse_stack_file(content_at(git, "HEAD", path), path)
                return only_gained_a_key(old, parse_stack_file(read_bytes(git.root / path, path), path))
        return False
