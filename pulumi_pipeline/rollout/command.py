"""Runs a stack's `verify` command until it passes, or its time is up."""

import json
import shlex
import tempfile
import time
from collections import deque
from collections.abc import Mapping
from pathlib import Path

from pulumi_pipeline.model.errors import StepFailed, StepStopped
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.masking import masked_value
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.model.values import Values, without_secrets
from pulumi_pipeline.model.wording import count
from pulumi_pipeline.pulumi_cli.operations.operate import StepEnvironment
from pulumi_pipeline.pulumi_cli.selected import selecting
from pulumi_pipeline.system.process import POLL_SECONDS, Clock, run_by_line

DEFAULT_PATIENCE = "30s"
_LONGEST_PAUSE = 8.0
_LINES_SHOWN = 20
_LINES_KEPT = 500
_LONGEST_LINE = 400


def why_it_fails(
    command: str, stack: Stack, folder: Path, outputs: Values, place: StepEnvironment, patience: float
) -> str | None:
    """Return None if the command passes, and otherwise how its last try ended and what that printed.

    It is tried again for `patience` seconds, since a service takes time to come up. An interrupt is raised.
    """
    words, clock = shlex.split(command), place.clock
    place.scratch.mkdir(mode=0o700, parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=place.scratch) as name:
        scratch = Path(name)
        file = scratch / "outputs.json"
        file.write_text(json.dumps(masked_value(without_secrets(dict(outputs)))), encoding="utf-8")
        env = selecting(stack, scratch / "home") | {"PULUMI_PIPELINE_OUTPUTS": str(file), "PWD": str(folder)}
        deadline, pause, tries = clock.elapsed + patience, 1.0, 0
        while True:
            began, tries = clock.elapsed, tries + 1
            ending, printed, may_pass_later = _try(words, folder, env, scratch / "output", clock)
            if ending is None:
                return None
            now = clock.elapsed
            # Leave the step's clock enough for another try, and for the hook that follows.
            is_out_of_time = now >= deadline or 0 < clock.limit < now + pause + 2 * (now - began) + 1
            if is_out_of_time or not may_pass_later:
                after = f", on the last of {count(tries, 'attempt')}" if tries > 1 else ""
                return "\n".join([f"`{command}` {ending}{after}.", *printed])
            if tries == 1:
                place.say(f"Its check {ending}, and is tried again.")
            _sleep(min(pause, deadline - now), clock)
            pause = min(2 * pause, _LONGEST_PAUSE)


def _try(
    words: list[str], folder: Path, env: Mapping[str, str], output: Path, clock: Clock
) -> tuple[str | None, list[str], bool]:
    """Run the command once. Return how it failed, its last lines, and whether another try could pass."""
    lines = deque[str](maxlen=_LINES_KEPT)
    try:
        status = run_by_line(words, folder, env, output, clock, lines.append, mutates=False)
    except StepStopped:
        raise
    except StepFailed as error:
        ending, may_pass_later = f"couldn't be run: {error.message.rstrip('.')}", False
    else:
        if status == 0:
            return None, [], True
        ending = f"was killed by signal {-status}" if status < 0 else f"exited with status {status}"
        may_pass_later = True
    # Mask before cutting, since a part of a secret is no longer recognised.
    last = redact("\n".join(lines)).splitlines()[-_LINES_SHOWN:]
    return ending, [f"| {line[:_LONGEST_LINE]}" for line in last], may_pass_later


def _sleep(seconds: float, clock: Clock) -> None:
    end = time.monotonic() + seconds
    while time.monotonic() < end:
        clock.interrupt.check()
        time.sleep(POLL_SECONDS)
