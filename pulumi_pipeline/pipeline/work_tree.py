"""The uncommitted files that `checkout` cares about."""

import os
import threading
from collections.abc import Iterable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from pulumi_pipeline.estate.documents import read_bytes
from pulumi_pipeline.estate.stack_file import only_gained_a_key, parse_stack_file
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.request import Request
from pulumi_pipeline.pipeline.pipeline import Pipeline
from pulumi_pipeline.repository.commits import Uncommitted, content_at, uncommitted


def is_open_as(file: Path, descriptors: Iterable[int]) -> bool:
    """As in `inv deploy --json > report.json`, where the shell makes the file before we start."""
    with suppress(OSError):
        status = file.stat()
        return any(os.path.samestat(status, os.fstat(number)) for number in descriptors)
    return False


def never_committed(pipeline: Pipeline) -> set[str]:
    """The declared inputs and generated files, which a deploy may take uncommitted."""
    inputs = {os.path.normpath(declared.path) for declared in pipeline.config.inputs}
    return inputs | {step.writes for step in pipeline.python.values() if step.writes}


class WorkTree:
    def __init__(self, pipeline: Pipeline, request: Request) -> None:
        self._pipeline = pipeline
        self._outputs = request.output_descriptors
        self._lock = threading.Lock()
        self._overlooked = {pipeline.estate.relative(file.resolve()) for file in request.report_files}
        self._overlooked |= never_committed(pipeline)

    def uncommitted(self) -> list[Uncommitted]:
        git = self._pipeline.git
        return [entry for entry in (uncommitted(git) if git else ()) if not self._is_overlooked(entry)]

    @contextmanager
    def overlooking_writes(self) -> Iterator[None]:
        """What a hook or Python step writes is the run's own doing, and must not stop its later steps."""
        before = set(self.uncommitted())
        try:
            yield
        finally:
            written = {entry.path for entry in set(self.uncommitted()) - before}
            with self._lock:
                self._overlooked |= written

    def _is_overlooked(self, entry: Uncommitted) -> bool:
        path = entry.path
        return (
            path in self._overlooked
            or self._pipeline.is_ours(path)
            or is_open_as(self._pipeline.estate.root / path, self._outputs)
            or (not entry.untracked and self._only_gained_a_key(path))
        )

    def _only_gained_a_key(self, path: str) -> bool:
        git = self._pipeline.git
        if git and self._pipeline.files.as_stack_file(path):
            with suppress(PipelineError):
                old = parse_stack_file(content_at(git, "HEAD", path), path)
                return only_gained_a_key(old, parse_stack_file(read_bytes(git.root / path, path), path))
        return False
