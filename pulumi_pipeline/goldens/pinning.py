"""Holds a recording against its golden file, or rewrites the file."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import Path

from pulumi_pipeline.goldens.comparison import Comparison, compare
from pulumi_pipeline.goldens.golden_file import as_stored, read_golden, write_golden
from pulumi_pipeline.goldens.plan_text import plan_text
from pulumi_pipeline.goldens.records import Recording
from pulumi_pipeline.model.errors import PipelineError, explaining


@dataclass(frozen=True)
class Golden:
    """One golden file. Its checks raise a mismatch, and return a note when they change the file."""

    path: Path
    label: str
    update: bool = False
    may_drop: Sequence[str] = ()
    runtime: str = ""

    def check(self, recording: Recording, inputs: bool | str | Sequence[str] = False) -> str | None:
        current = as_stored(_with_inputs(recording, inputs))
        if not self.path.exists():
            if not self.update:
                raise PipelineError(
                    f"{self.label} does not exist.", "Write it with pytest --update-goldens, and commit it."
                )
            write_golden(self.path, current, self.label)
            return f"Wrote {self.label}."
        pinned = read_golden(self.path, self.label)
        comparison = compare(pinned.resources, current.resources)
        if comparison:
            self._accept(comparison, f"The program no longer matches {self.label}.")
        if self.update and (comparison or pinned != current):
            write_golden(self.path, current, self.label)
        return f"Rewrote {self.label}.\n{plan_text(comparison, self.runtime)}" if comparison else None

    def check_orphan(self) -> str:
        """Fail for a golden whose stack is gone, or delete it when goldens are being updated."""
        comparison = compare(read_golden(self.path, self.label).resources, ())
        self._accept(comparison, f"{self.label} pins a stack that is no longer in the estate.")
        with explaining(f"{self.label} can't be deleted", "Check its folder."):
            self.path.unlink(missing_ok=True)
        return f"Deleted {self.label}.\n{plan_text(comparison, self.runtime)}".strip()

    def _accept(self, comparison: Comparison, headline: str) -> None:
        barred = [
            each for each in comparison.dropped_protected() if not {each.name, each.urn} & {*self.may_drop}
        ]
        if self.update and not barred:
            return
        flags = sorted({shlex.quote(f"--drop-protected={resource.name}") for resource in barred})
        command = " ".join(["pytest --update-goldens", *flags])
        hint = "This drops a protected resource. If you mean to" if barred else "If this is what you meant"
        plan = plan_text(comparison, self.runtime)
        raise PipelineError(f"{headline}\n{plan}".strip(), f"{hint}: {command}")


def _with_inputs(recording: Recording, inputs: bool | str | Sequence[str]) -> Recording:
    globs = ["*"] if inputs is True else [inputs] if isinstance(inputs, str) else inputs or []
    pinned = {each.urn for each in recording.resources if any(fnmatchcase(each.type, glob) for glob in globs)}
    resources = (each if each.urn in pinned else replace(each, inputs=None) for each in recording.resources)
    return replace(recording, resources=tuple(resources))
