"""Checks that each backend can be read, and that no update is stuck in one."""

import os
import shlex
from collections.abc import Iterator

from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.wording import command, some
from pulumi_pipeline.pulumi_cli.backend import backend_folder, is_cloud
from pulumi_pipeline.pulumi_cli.cli import Unready
from pulumi_pipeline.pulumi_cli.names import by_hand, known_organization
from pulumi_pipeline.pulumi_cli.state.locks import Lock, read_locks, read_service_lock
from pulumi_pipeline.views.doctor.findings import Check, Finding, conclude, unread
from pulumi_pipeline.views.doctor.survey import Backend, Survey


def check_access(survey: Survey) -> Check:
    findings: list[Finding] = []
    readable = set()
    for backend in survey.backends:
        stacks = survey.selected_in(backend)
        failed = survey.unread(stacks)
        error = backend.listing if isinstance(backend.listing, PipelineError) else None
        # One torn state also fails the listing, and then that state is what to name.
        is_shut = isinstance(error, Unready) or 1 < len(failed) == len(stacks)
        if failed and not (error and is_shut):
            findings += _unreadable_states(survey, failed)
        elif error and (stacks or survey.is_whole_estate):
            message = f"The stacks in {backend.name} can't be listed: {error.message}"
            fix = error.hint or "Check your login and its rights. Then this must work:"
            folder = os.path.relpath(backend.stacks[0].project.directory)
            listing = "" if error.hint else shlex.join(["pulumi", "stack", "ls", "--all", "--cwd", folder])
            findings.append(Finding("problem", tuple(stack.id for stack in stacks), message, fix, listing))
        elif stacks:
            readable.add(backend.name)
    return conclude("backend", findings, f"Read {some(sorted(readable))}." if readable else "")


def _unreadable_states(survey: Survey, steps: list[str]) -> Iterator[Finding]:
    for cause, alike in grouped((survey.errors[step].message, step) for step in steps).items():
        fix = survey.errors[alike[0]].hint or "Check your rights to it, or restore it from a backup."
        yield Finding(
            "problem",
            tuple(alike),
            f"The state of {some(alike)} can't be read: {cause}",
            f"{fix} Then this must work:",
            by_hand(survey.pipeline.stacks[alike[0]], "stack", "export"),
        )


def check_locks(survey: Survey) -> Check:
    return conclude("locks", (each for backend in survey.backends for each in _locks_in(survey, backend)))


def _locks_in(survey: Survey, backend: Backend) -> Iterator[Finding]:
    stacks = survey.selected_in(backend)
    steps = tuple(stack.id for stack in stacks)
    if not stacks:
        return
    folder = backend_folder(stacks[0])
    if isinstance(backend.listing, PipelineError) and not (folder and os.path.isdir(folder / ".pulumi")):
        yield Finding("unchecked", steps, f"The locks in {backend.name} are out of reach.")
        return
    for stack in stacks:
        locks = attempt(lambda: _locks_of(stack, backend))  # noqa: B023
        if locks is None:
            message = f"Pulumi shows the locks in {backend.name} only to a command that takes one."
            fix = "Look under .pulumi/locks/ there. A deploy that meets a lock names its holder."
            yield Finding("unchecked", steps, message, fix, inherent=True)
            return
        if isinstance(locks, PipelineError):
            yield Finding("unchecked", (stack.id,), f"The locks of {stack.id} can't be read: {locks.message}")
        elif locks:
            message = f"{stack.id} is {' and '.join(map(str, locks))}."
            fix = "Wait for that run to end. If it is gone, release the lock:"
            yield Finding("problem", (stack.id,), message, fix, by_hand(stack, "cancel"))


def _locks_of(stack: Stack, backend: Backend) -> list[Lock] | None:
    if is_cloud(stack) and isinstance(backend.listing, dict):
        rows = backend.listing.get((stack.project.name, stack.name), ())
        running = {row.organization for row in rows if row.update_in_progress}
        return read_service_lock(stack) if known_organization(stack) in running else []
    return read_locks(stack, strict=True)


def check_pending_operations(survey: Survey) -> Check:
    findings = [
        Finding(
            "problem",
            (stack.id,),
            f"{stack.id} has operations that never ended: {some(state.unfinished)}.",
            "Unless an update is running, check in the cloud whether each took effect. Then record it:",
            by_hand(stack, "refresh"),
        )
        for stack in survey.stacks
        if (state := survey.states.get(stack.id)) and state.unfinished
    ]
    return conclude("pending-operations", [*findings, *unread(survey.unread(survey.stacks))])


def check_import_ids(survey: Survey) -> Check:
    """Find stored import ids that a refresh has left behind. Pulumi prefers one to the resource's own id."""
    findings = [
        Finding(
            "problem",
            (stack.id,),
            f"{stack.id} was refreshed, and has import ids that aren't its resources' ids: "
            f"{some(f'{name} ({id})' for name, id in state.stale_import_ids.items())}. "
            "An `import` option with the present id would delete the object.",
            "A deploy clears them:",
            command("deploy", [stack.id]),
        )
        for stack in survey.stacks
        if (state := survey.states.get(stack.id)) and state.stale_import_ids
    ]
    return conclude("import-ids", [*findings, *unread(survey.unread(survey.stacks))])
