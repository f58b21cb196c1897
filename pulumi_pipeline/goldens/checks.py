"""The `goldens` fixture."""

import glob
from collections.abc import Iterable, Sequence
from pathlib import Path

import pytest

from pulumi_pipeline.goldens.answers import Answers, checked_answers
from pulumi_pipeline.goldens.golden_file import read_golden
from pulumi_pipeline.goldens.layouts import state_moves
from pulumi_pipeline.goldens.names import AWS_ENDPOINT
from pulumi_pipeline.goldens.recorder import Recorder
from pulumi_pipeline.goldens.records import Recording
from pulumi_pipeline.goldens.reporting import failing_plainly, golden_of, note
from pulumi_pipeline.goldens.selection import as_list, estate_of, select
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.workspace.discovery.estate import Estate


class Goldens:
    """What the `goldens` fixture gives. Paths are relative to the test's file."""

    def __init__(self, request: pytest.FixtureRequest) -> None:
        self._request = request

    def run(self, step: str, *, answers: Answers | None = None) -> Recording:
        """Run the program of the stack `<scope>/<stack>` under mocks, and return what it registered."""
        with failing_plainly():
            estate = self._estate()
            return self._recorder(estate, answers).record(_one_stack(estate, step))

    def check(
        self,
        step: str,
        *,
        answers: Answers | None = None,
        inputs: bool | str | Sequence[str] = False,
        directory: str | Path = "goldens",
    ) -> Recording:
        """Like `run`, and fail the test unless the result matches the stack's golden."""
        with failing_plainly():
            estate = self._estate()
            stack = _one_stack(estate, step)
            recording = self._recorder(estate, answers).record(stack)
            golden = golden_of(self._request, stack.id, directory, stack.project.runtime)
            note(self._request, golden.check(recording, inputs))
        return recording

    def check_layout(
        self, *, before: str | Sequence[str], after: str | Sequence[str], answers: Answers | None = None
    ) -> list[str]:
        """Fail the test unless each resource of the `before` golden files is in exactly one `after` stack.

        Returns the `pulumi state move` commands, which pytest's summary also shows.
        """
        with failing_plainly():
            if not before or not after:
                raise PipelineError("A layout needs both `before` and `after`.", "Name at least one of each.")
            estate = self._estate()
            stacks = _by_full_name(estate.stacks[step] for step in select(estate.stacks, as_list(after)))
            old = self._old_layout(as_list(before), [*stacks.values(), *estate.stacks.values()])
            recorder = self._recorder(estate, answers)
            commands = state_moves(old, {name: recorder.record(stack) for name, stack in stacks.items()})
        headline = f"{self._request.node.name}: no resource is lost or doubled"
        unchecked = [
            f"{stack.id} still exists and is not in `after`: a deploy of it may create them again."
            for stack in estate.stacks.values()
            if _full_name(stack, stack.project.name, stack.name) in old.keys() - stacks.keys()
        ]
        lines = [f"{headline}{'. To move them:' if commands else '.'}", *commands, *unchecked]
        note(self._request, "\n".join(lines))
        return commands

    def _old_layout(self, patterns: list[str], stacks: list[Stack]) -> dict[str, Recording]:
        folder = self._request.path.parent
        layout: dict[str, Recording] = {}
        for pattern in patterns:
            files = sorted(glob.glob(pattern, root_dir=folder, recursive=True))
            if not files:
                raise PipelineError(
                    f"No golden file matches {pattern}, from the folder of {self._request.path.name}.",
                    "Copy the old layout's goldens there.",
                )
            for file in files:
                old = read_golden(folder / file, file)
                # A golden has no organization: take the stack's own if it still exists, else a new one's.
                same = (each for each in stacks if (each.project.name, each.name) == (old.project, old.stack))
                name = _full_name(next(same, stacks[0]), old.project, old.stack)
                if layout.setdefault(name, old) != old:
                    raise PipelineError(f"{file} is a second, different golden of {name}.", "Name only one.")
        return layout

    def _estate(self) -> Estate:
        return estate_of(self._request.path, self._request.config.rootpath)

    def _recorder(self, estate: Estate, answers: Answers | None) -> Recorder:
        return Recorder(estate, checked_answers(answers), self._request.config.stash.get(AWS_ENDPOINT, None))


def _one_stack(estate: Estate, step: str) -> Stack:
    steps = [step] if step in estate.stacks else select(estate.stacks, [step])
    if len(steps) > 1:
        raise PipelineError(f"{step} matches {len(steps)} stacks.", "Name one, or use golden_tests().")
    return estate.stacks[steps[0]]


def _by_full_name(stacks: Iterable[Stack]) -> dict[str, Stack]:
    named: dict[str, Stack] = {}
    for stack in stacks:
        name = _full_name(stack, stack.project.name, stack.name)
        if named.setdefault(name, stack) is not stack:
            raise PipelineError(
                f"{named[name].id} and {stack.id} are both {name}.", "Give each project a name of its own."
            )
    return named


def _full_name(owner: Stack, project: str, stack: str) -> str:
    return f"{owner.organization or 'organization'}/{project}/{stack}"
