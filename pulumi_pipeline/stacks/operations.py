"""Runs preview, up, refresh and destroy for one stack."""

import json
import os
import shutil
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Literal

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError, StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.values import Values
from pulumi_pipeline.stacks.cli import check_login, explain, find_pulumi
from pulumi_pipeline.stacks.events import Events
from pulumi_pipeline.stacks.process import Clock, Tail, supervise
from pulumi_pipeline.stacks.state import export


class Workplace(Struct, frozen=True):
    """What a step works with: its clock, its log, a private folder, and ways to say what is going on."""

    clock: Clock
    log: Path
    scratch: Path
    say: Callable[[str], None]
    working_on: Callable[[str], None]
    # What the step's earlier operations printed.
    heard: set[str] = set()


class Outcome(Struct, frozen=True):
    """One operation. After an `error`, `plan` holds as much as had happened."""

    plan: Plan
    reads: Mapping[str, Values]
    error: PipelineError | None


def operate(
    stack: Stack,
    verb: Literal["preview", "up", "refresh", "destroy"],
    flags: Sequence[str],
    env: Mapping[str, str],
    place: Workplace,
    config_file: Path | None = None,
) -> Outcome:
    pulumi = find_pulumi(stack)
    check_login(stack)
    place.scratch.mkdir(parents=True, exist_ok=True)
    event_log = place.scratch / "events.jsonl"
    event_log.unlink(missing_ok=True)
    # Pulumi writes a salt into a stack file that has none, even in a preview, so it gets a copy.
    config_file = config_file or copy_stack_file(stack, place.scratch)
    command = [
        pulumi,
        verb,
        f"--stack={stack.qualified_name}",
        "--non-interactive",
        "--color=never",
        "--diff",
    ]
    command += [f"--event-log={event_log}", f"--config-file={config_file}", *flags]
    if verb != "preview":
        command += ["--yes", "--skip-preview"]
    repeats = frozenset(place.heard)

    def say(text: str) -> None:
        # A program runs several times in a deploy, and says the same each time.
        if text not in repeats:
            place.heard.add(text)
            place.say(text)

    events = Events(say, place.working_on, preview=verb == "preview")
    event_tail, log_tail = Tail(event_log), Tail(place.log)

    def poll() -> bool:
        events.feed(event_tail.lines())
        # Before its first event Pulumi may hold the lock, with no handler for a signal yet.
        return events.started

    error: PipelineError | None = None
    try:
        status = supervise(
            command,
            cwd=stack.project.directory,
            env=env,
            output=place.log,
            clock=place.clock,
            mutates=verb != "preview",
            poll=poll,
        )
        if status:
            printed = b"".join(log_tail.lines(last=True)).decode(errors="replace")
            error = _failure(stack, status, events, printed)
        elif events.unreadable or not events.complete:
            error = StepFailed(f"`pulumi {verb}` ended well, but its event log couldn't be read whole.")
    except StepFailed as stopped:
        error = stopped
    place.working_on("")
    event_log.unlink(missing_ok=True)
    # With `options: {refresh: always}` in its project, every operation refreshes.
    looks_for_drift = verb == "refresh" or "--refresh" in flags
    return Outcome(
        events.plan() if looks_for_drift else replace(events.plan(), drift=None), events.reads, error
    )


def copy_stack_file(stack: Stack, folder: Path) -> Path:
    copy = folder / stack.file.name
    if stack.is_without_file:
        # Given an empty file, Pulumi would put the state's secrets under the backend's default provider.
        if not copy.exists():
            deployment = export(stack)
            copy.write_text(json.dumps(deployment.key if deployment else {}))
        return copy
    try:
        return shutil.copyfile(stack.file, copy)
    except OSError as error:
        raise StepFailed(f"{stack.file} can't be read: {error.strerror}.") from None


def _failure(stack: Stack, status: int, events: Events, printed: str) -> PipelineError:
    if status < 0:
        return StepFailed(f"Pulumi was killed by signal {-status}.")
    if events.errors:
        # Some runtimes print the cause, and only report that the program ended badly.
        terse = all("\n" not in error and "exit" in error for error in events.errors)
        return StepFailed(redact("\n".join([*events.errors, *events.stderr[-20:] * terse])))
    start = printed.find("error: ")
    return explain(
        stack, printed[max(start, 0) :].strip()[-20_000:] or f"Pulumi exited with status {status}."
    )


def scrub_log(log: Path) -> None:
    """Pulumi writes the log itself, so what it doesn't know to mask is masked afterwards."""
    if not log.exists():
        return
    clean = log.with_suffix(".clean")
    with log.open(errors="replace", encoding="utf-8") as lines, clean.open("w", encoding="utf-8") as file:
        file.writelines(map(redact, lines))
    os.replace(clean, log)
