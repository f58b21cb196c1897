"""Runs preview, up, refresh and destroy for one stack."""

import os
import re
import tempfile
import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import count
from pathlib import Path
from typing import Literal

from msgspec import Struct, field
from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError, StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.listener import ResourceEnded
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.values import Values
from pulumi_pipeline.pulumi_cli.backend import is_cloud
from pulumi_pipeline.pulumi_cli.cli import check_login, explain, find_pulumi
from pulumi_pipeline.pulumi_cli.config_file import config_file_for
from pulumi_pipeline.pulumi_cli.event_types import EngineStep
from pulumi_pipeline.pulumi_cli.known_secrets import learn_config
from pulumi_pipeline.pulumi_cli.names import full_name
from pulumi_pipeline.pulumi_cli.operations.events import Error, Events
from pulumi_pipeline.pulumi_cli.operations.not_installed import with_install_advice
from pulumi_pipeline.pulumi_cli.operations.recording import Stop
from pulumi_pipeline.pulumi_cli.operations.retries import wait_to_retry
from pulumi_pipeline.pulumi_cli.operations.secret_guard import SecretGuard
from pulumi_pipeline.pulumi_cli.operations.secret_inputs import SecretInputs
from pulumi_pipeline.pulumi_cli.program.interpreter import program_environment
from pulumi_pipeline.pulumi_cli.program.required_plugins import RequiredPlugins
from pulumi_pipeline.pulumi_cli.state.history import History
from pulumi_pipeline.pulumi_cli.throttling import RATE_LIMIT, Throttled, rate_limited_tries, throttled
from pulumi_pipeline.system.disk import full_disk_advice
from pulumi_pipeline.system.process import Clock, Tail, supervise

Verb = Literal["preview", "up", "refresh", "destroy"]

_PAGE = re.compile(r"^View Live: (https?://\S+)$", re.MULTILINE)
# An error after the summary is the CLI's own, such as a state that couldn't be saved.
_LAST_WORDS = re.compile(r"^Duration: .*^error: (?!update failed$)", re.MULTILINE | re.DOTALL)


class StepEnvironment(Struct, frozen=True):
    """What a step works with: its clock, its log, a private folder, and ways to say what is going on."""

    clock: Clock
    log: Path
    scratch: Path
    say: Callable[[str], None]
    working_on: Callable[[str], None]
    ended: Callable[[ResourceEnded], None] = lambda resource: None
    plugins: RequiredPlugins = field(default_factory=RequiredPlugins)
    # The error of each preview that was tried again.
    retried: list[str] = []
    # What the step's earlier operations printed.
    heard: set[str] = set()
    # Set once its program has first got as far as a resource.
    has_started: threading.Event = field(default_factory=threading.Event)
    secret_inputs: SecretInputs = field(default_factory=SecretInputs)
    # Finds the estate's stacks among those that the program has read, by the names that it gave.
    producers: Callable[[Iterable[str]], list[Stack]] = lambda names: []


class Outcome(Struct, frozen=True):
    """The result of one operation. After an `error`, `plan` has as much as had happened."""

    plan: Plan
    reads: Mapping[str, Values]
    error: PipelineError | None
    # Its page in Pulumi Cloud.
    url: str | None = None
    # Pulumi's errors, each by itself.
    errors: tuple[Error, ...] = ()
    # Pulumi failed in good order with no error to report, as when it is told that the program bailed.
    bailed: bool = False
    # For a bound `up`: whether its deletes were delayed, and what it was stopped short of.
    deletes_delayed: bool = False
    stopped_for: Stop | None = None
    # After an error: Pulumi left no lock and no pending operation.
    is_tidy: bool = False


def operate(
    stack: Stack,
    verb: Verb,
    flags: Sequence[str],
    place: StepEnvironment,
    env: Mapping[str, str] | None = None,
    config_file: Path | None = None,
    hear: Callable[[EngineStep], None] = lambda step: None,
) -> Outcome:
    """Run one Pulumi operation on a stack, and return its outcome.

    A preview is retried after a transient error, and any operation that is throttled before it begins. `env`
    comes from a relay. Without one, the program runs as bare Pulumi would run it.
    """
    env = env or program_environment(stack)
    pulumi = find_pulumi(stack)
    check_login(stack)
    place.scratch.mkdir(parents=True, exist_ok=True)
    config_file = config_file or config_file_for(stack, place.scratch)
    learn_config(stack, config_file)
    command = [pulumi, verb, f"--stack={full_name(stack)}", "--non-interactive", "--color=never", "--diff"]
    if config_file:
        command.append(f"--config-file={config_file}")
    if verb in ("preview", "up"):
        command += (f"--policy-pack={folder}" for folder in stack.policy_packs)
    command += flags if verb == "preview" else [*flags, "--yes", "--skip-preview"]
    for _ in rate_limited_tries(place.clock.check, place.say):
        outcome, has_begun = _run(stack, command, env, place, hear)
        # A preview changes nothing, so it is simply run again. Anything else is first planned again.
        for attempt in count(2) if verb == "preview" else ():
            if type(outcome.error) is not StepFailed:
                break
            errors = outcome.errors or (outcome.error.message,)
            if not wait_to_retry(attempt, errors, stack.retries, place.clock, place.say):
                break
            place.retried.append(redact(errors[0]).strip().rpartition("\n")[2].strip()[:300])
            outcome = _run(stack, command, env, place, hear)[0]
        if not isinstance(outcome.error, Throttled):
            break
        # A change that has begun isn't simply made again, and one that Pulumi left open holds the lock.
        if verb != "preview" and (has_begun or History(stack).is_running()):
            break
    # With `options: {refresh: always}` in its project, every operation refreshes.
    looks_for_drift = verb == "refresh" or "--refresh" in flags
    return outcome if looks_for_drift else replace(outcome, plan=replace(outcome.plan, drift=None))


def _run(
    stack: Stack,
    command: list[str],
    env: Mapping[str, str],
    place: StepEnvironment,
    hear: Callable[[EngineStep], None],
) -> tuple[Outcome, bool]:
    """Run the command once. Return its outcome, and whether Pulumi got as far as starting the operation."""
    verb, event_log = command[1], place.scratch / "events.jsonl"
    event_log.unlink(missing_ok=True)
    repeats = frozenset(place.heard)

    def working_on(resource: str) -> None:
        guard.learn_reads(events)
        place.working_on(resource)

    def say(text: str) -> None:
        # A program runs several times in a deploy, and says the same each time.
        if text not in repeats:
            place.heard.add(text)
            guard.say(text, events)

    def ended(resource: ResourceEnded) -> None:
        if resource.error:
            guard.learn_all(events)
        place.ended(resource)

    def begun(step: EngineStep) -> None:
        place.has_started.set()
        hear(step)

    is_preview, inputs = verb == "preview", place.secret_inputs
    guard = SecretGuard(stack, inputs, place.clock.interrupt, place.say, place.producers, preview=is_preview)
    events = Events(say, working_on, preview=is_preview, hear=begun, ended=ended, prepare=inputs.mark)
    event_tail, log_tail = Tail(event_log), Tail(place.log)

    def poll() -> bool:
        events.feed(guard.watching(event_tail.lines()))
        guard.release_due(events)
        # Before its first event Pulumi may hold the lock, with no handler for a signal yet.
        return events.started

    error: PipelineError | None = None
    try:
        status = supervise(
            [*command, f"--event-log={event_log}"],
            cwd=stack.project.directory,
            env=env,
            output=place.log,
            clock=place.clock,
            mutates=verb != "preview",
            poll=poll,
        )
    except StepFailed as stopped:
        status, error = 0, stopped
    plan = events.plan()
    guard.finish(events, plan)
    printed = b"".join(log_tail.lines(last=True)).decode(errors="replace")
    if status and not events.only_policies_object:
        error = with_install_advice(stack, _failure(stack, status, events, printed))
    elif not error and (events.unreadable or not events.complete):
        error = StepFailed(f"`pulumi {verb}` ended well, but its event log couldn't be read whole.")
    folders = (place.scratch, place.log.parent, Path(tempfile.gettempdir()), stack.project.directory)
    if type(error) is StepFailed and (advice := full_disk_advice(folders)):
        error = StepFailed(f"{error.message}\n{advice}", error.hint)
    place.working_on("")
    event_log.unlink(missing_ok=True)
    page = _PAGE.search(printed) if is_cloud(stack) else None
    is_whole = events.complete and not events.unreadable
    bailed = status > 0 and is_whole and not events.errors and not _LAST_WORDS.search(printed)
    url = page[1] if page else None
    return Outcome(plan, events.reads, error, url, tuple(events.causes), bailed), events.started


def _failure(stack: Stack, status: int, events: Events, printed: str) -> PipelineError:
    if status < 0:
        return StepFailed(f"Pulumi was killed by signal {-status}.")
    if any(RATE_LIMIT in error for error in events.errors):
        return throttled(redact("\n".join(events.errors)))
    if events.errors:
        return StepFailed(redact("\n".join(events.causes)))
    start = printed.find("error: ")
    return explain(stack, printed[max(start, 0) :].strip() or f"Pulumi exited with status {status}.")


def scrub_log(log: Path) -> None:
    """Rewrite a step's log with every known secret masked. Pulumi wrote it, and knows fewer of them."""
    if not log.exists():
        return
    clean = log.with_suffix(".clean")
    with log.open(errors="replace", encoding="utf-8") as lines, clean.open("w", encoding="utf-8") as file:
        file.writelines(map(redact, lines))
    os.replace(clean, log)
