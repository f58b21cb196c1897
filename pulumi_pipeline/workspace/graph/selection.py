"""Which steps the names in a selection mean, and how edges widen it."""

import json
import shlex
from collections.abc import Collection, Iterable, Sequence
from fnmatch import fnmatchcase

from pulumi_pipeline.model.errors import PipelineError, did_you_mean
from pulumi_pipeline.model.ids import check_pattern, literal_pattern, scope_of, stack_of
from pulumi_pipeline.model.request import Selection
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.workspace.config.declared import StepIndex
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE
from pulumi_pipeline.workspace.discovery.estate import Estate


def named_steps(index: StepIndex, selection: Selection) -> list[str]:
    """Return the steps at the selection's level that fit all of its names.

    A name that fits none is an error.
    """
    if selection.all and (selection.stacks or selection.steps):
        raise PipelineError("--all was given together with a name.", "Give one or the other.")
    steps = [step for step in index.steps if selection.scope in (None, scope_of(step))]
    if selection.scope in index.scopes_without_steps and not steps:
        asked = f" No stack of it matches {some(map(repr, selection.stacks))}." if selection.stacks else ""
        raise PipelineError(f"{_have_no_files([selection.scope])}{asked}", _how_to_name([selection.scope]))
    if selection.scope and not steps:
        scopes = {scope_of(step) for step in index.steps}
        hint = _step_pattern_hint(index, selection.scope) or _nearest(selection.scope, scopes)
        raise PipelineError(f"There is no scope {selection.scope!r} with steps.", hint)
    where = f" in {selection.scope}" if selection.scope else ""
    names = {stack_of(step) for step in steps}
    for glob in selection.stacks:
        if not any(_fits(name, [glob]) for name in names):
            hint = _step_pattern_hint(index, glob) or _nearest(glob, names)
            if not steps and index.scopes_without_steps:
                hint = f"No project has a stack file. {_how_to_name(['*'])}"
            raise PipelineError(f"No stack{where} matches {glob!r}.", hint)
    for pattern in selection.steps:
        if not index.matching(check_pattern(pattern)):
            raise PipelineError(f"No step matches {pattern!r}.", _nearest(pattern, steps))
    if selection.stacks:
        steps = [step for step in steps if _fits(stack_of(step), selection.stacks)]
    if selection.steps:
        matched = {step for pattern in selection.steps for step in index.matching(pattern)}
        steps = [step for step in steps if step in matched]
        if not steps:
            raise PipelineError(
                "No step matches both --step and --stack.", "Each narrows the other. Drop one."
            )
    return steps


def unmatched_patterns(index: StepIndex, selection: Selection) -> list[str]:
    """Return each of the selection's names that fits no step, as a step pattern."""
    scope = literal_pattern(selection.scope) if selection.scope else "*"
    patterns = [*(f"{scope}/{glob}" for glob in selection.stacks if "/" not in glob), *selection.steps]
    return [pattern for pattern in patterns if not index.matching(check_pattern(pattern))]


def why_no_stacks(estate: Estate, index: StepIndex) -> list[str]:
    if estate.stacks or not index.scopes_without_steps:
        return []
    return [f"No project has a stack file, so its stacks are unknown. {_how_to_name(['*'])}"]


def passed_over(estate: Estate, scopes: Sequence[str]) -> list[str]:
    """Warn of the projects that a selection would have taken, if they had steps."""
    # The others have a warning of their own.
    projects = (estate.projects[scope] for scope in scopes)
    scopes = [each.scope for each in projects if not each.problem and each.config_directory.is_dir()]
    if not (scopes and estate.stacks):
        return []
    return [f"{_have_no_files(scopes)} {_how_to_name(scopes)} For a project with none, use `exclude`."]


def check_readable(estate: Estate, scopes: Iterable[str]) -> None:
    """Raise if the selection takes a project whose file is broken. Other selections go on."""
    for scope in sorted(scopes):
        if scope in estate.projects and (problem := estate.projects[scope].problem):
            raise problem


def _have_no_files(scopes: Sequence[str]) -> str:
    return f"{some(scopes)} {'has' if len(scopes) == 1 else 'have'} no stack file, and so no step."


def _how_to_name(scopes: Sequence[str]) -> str:
    return (
        f"Name the stacks in {CONFIG_FILE}, like `stacks: {{{json.dumps(scopes[0])}: [dev]}}`. "
        "`pulumi-pipeline init` proposes those that the backend has."
    )


def is_within(selection: Selection, step: str) -> bool:
    return not selection.within or _fits(stack_of(step), selection.within)


def _fits(name: str, globs: Iterable[str]) -> bool:
    return any(name == glob or fnmatchcase(name, glob) for glob in globs)


def _step_pattern_hint(index: StepIndex, word: str) -> str:
    """Suggest the `--step` pattern for a step, scope or folder that was given as another kind of name."""
    for kind, pattern in (("a step", word), ("a scope", f"{word}/*"), ("a folder of scopes", f"{word}/*/*")):
        if "/" in pattern and index.matching(pattern):
            return f"That is {kind}. At the estate's level, select it with: --step {shlex.quote(pattern)}"
    return ""


def _nearest(word: str, known: Collection[str]) -> str:
    return did_you_mean(word, known) or (
        f"There are: {some(sorted(known), 10)}." if known else "There are none."
    )
