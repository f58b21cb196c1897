"""One line that makes a golden test of every stack."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import pytest

from pulumi_pipeline.goldens.answers import Answers, checked_answers
from pulumi_pipeline.goldens.golden_file import SUFFIX
from pulumi_pipeline.goldens.names import AWS_ENDPOINT, SUITE_ATTRIBUTE
from pulumi_pipeline.goldens.program.runtimes import why_not_runnable
from pulumi_pipeline.goldens.reporting import failing_plainly, golden_of, note
from pulumi_pipeline.goldens.selection import as_list, estate_of, select
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.ids import check_pattern, matches_any
from pulumi_pipeline.workspace.discovery.estate import Estate

if TYPE_CHECKING:
    from pulumi_pipeline.goldens.recorder import Recorder


def golden_tests(
    *patterns: str,
    exclude: str | Sequence[str] = (),
    answers: Answers | None = None,
    inputs: bool | str | Sequence[str] = False,
    directory: str | Path = "goldens",
) -> Callable[..., None]:
    """Make a test for each stack that the patterns match, or for all. Assign it to a name like `test_x`.

    `inputs` also pins the inputs of every resource, or of those whose type matches one of its globs.
    `directory` holds the golden files, and is relative to the test's file.
    """
    suite = _Suite(as_list(patterns or "*/*"), as_list(exclude), checked_answers(answers), inputs, directory)

    def test(request: pytest.FixtureRequest, golden_step: str | PipelineError) -> None:
        with failing_plainly():
            if isinstance(golden_step, PipelineError):
                raise golden_step
            suite.check(request, golden_step)

    setattr(test, SUITE_ATTRIBUTE, suite)
    return test


@dataclass
class _Suite:
    patterns: list[str]
    exclude: list[str]
    answers: Answers
    inputs: bool | str | Sequence[str]
    directory: str | Path
    estate: Estate | None = None
    recorder: "Recorder | None" = None

    def parametrize(self, metafunc: pytest.Metafunc) -> None:
        try:
            cases = self._cases(metafunc.definition.path, metafunc.config.rootpath)
        except PipelineError as error:
            # Raised during collection, it would stop the user's other tests too.
            cases = [pytest.param(error, id="estate")]
        metafunc.parametrize("golden_step", cases)

    def _cases(self, test_file: Path, pytest_root: Path) -> list[object]:
        estate = self.estate = estate_of(test_file, pytest_root)
        stacks, folder = estate.stacks, test_file.parent / self.directory
        # A golden whose stack is gone is a case too, or deleting a stack file would pass unseen.
        files = folder.glob(f"*/**/*{SUFFIX}")
        pinned = {file.relative_to(folder).as_posix().removesuffix(SUFFIX) for file in files}
        excluded = [check_pattern(pattern) for pattern in self.exclude]
        steps = [
            step for step in select({*stacks, *pinned}, self.patterns) if not matches_any(excluded, step)
        ]
        # A stack that has a golden, or is named outright, is never excused.
        optional = [stacks[step] for step in steps if step not in pinned and step not in self.patterns]
        skipped = {stack.id: reason for stack in optional if (reason := why_not_runnable(stack))}
        if len(skipped) == len(steps):
            raise PipelineError(
                f"No stack of {', '.join(self.patterns)} is left to run, so this test would check nothing.",
                "\n".join(skipped.values()) or "Check the patterns and `exclude`.",
            )
        return [
            pytest.param(step, id=step, marks=[pytest.mark.skip(skipped[step])] if step in skipped else [])
            for step in steps
        ]

    def check(self, request: pytest.FixtureRequest, step: str) -> None:
        # Importing Pulumi is slow, and a run that deselects these tests shouldn't pay for it.
        from pulumi_pipeline.goldens.recorder import Recorder

        assert self.estate is not None
        if (stack := self.estate.stacks.get(step)) is None:
            note(request, golden_of(request, step, self.directory).check_orphan())
            return
        golden = golden_of(request, step, self.directory, stack.project.runtime)
        if aws_endpoint := request.config.stash.get(AWS_ENDPOINT, None):
            # Each test fills its own AWS, so no run carries over to the next.
            recorder = Recorder(self.estate, self.answers, aws_endpoint)
        else:
            recorder = self.recorder = self.recorder or Recorder(self.estate, self.answers)
        note(request, golden.check(recorder.record(stack), self.inputs))
