"""Learns the secrets that an operation may quote, before any of its text is shown."""

import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

from pulumi_pipeline.model.errors import StepStopped
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan
from pulumi_pipeline.model.redaction import SECRET
from pulumi_pipeline.model.report import Drift
from pulumi_pipeline.model.values import Values
from pulumi_pipeline.pulumi_cli.known_secrets import (
    learn_applied_config,
    learn_outputs,
    learn_producer_config,
    learn_state,
)
from pulumi_pipeline.pulumi_cli.operations.events import Events
from pulumi_pipeline.pulumi_cli.operations.secret_inputs import SecretInputs
from pulumi_pipeline.system.debug_log import ignoring
from pulumi_pipeline.system.interrupt import Interrupt

# A preview that runs for longer shows its messages, since they may say what it is waiting for.
_LONGEST_DELAY = 10
_LAST_LOOK_SECONDS = 10


class SecretGuard:
    """Delays one operation's messages until the secrets that they may quote are known.

    The state is read only when there is something to show. A preview's messages are delayed until it ends,
    because a program may print a secret before it hands it to Pulumi.
    """

    def __init__(
        self,
        stack: Stack,
        inputs: SecretInputs,
        interrupt: Interrupt,
        say: Callable[[str], None],
        producers: Callable[[Iterable[str]], list[Stack]],
        *,
        preview: bool,
    ) -> None:
        self._stack = stack
        self._inputs = inputs
        self._interrupt = interrupt
        self._say = say
        self._producers = producers
        self._preview = preview
        self._delayed: list[str] = []
        self._delayed_since = 0.0
        self._reads: dict[str, Values] = {}
        self._state: dict[str, Values] | None = None
        self._has_seen_mask = False

    def watching(self, lines: Iterable[bytes]) -> Iterator[bytes]:
        """Pass on the event log's lines, and note whether Pulumi has masked anything in them."""
        for line in lines:
            self._has_seen_mask = self._has_seen_mask or SECRET.encode() in line
            yield line

    def say(self, text: str, events: Events) -> None:
        """Show a message once its secrets are known: at once in an update, and later in a preview."""
        if not self._delayed:
            self._delayed_since = time.monotonic()
        self._delayed.append(text)
        self.release_due(events)

    def release_due(self, events: Events) -> None:
        """Show the delayed messages, unless this is a preview and they have only just come."""
        if self._delayed and not (self._preview and time.monotonic() < self._delayed_since + _LONGEST_DELAY):
            self.learn_all(events)
            self._release()

    def learn_reads(self, events: Events) -> None:
        """Learn the secret outputs and config of the stacks that the program has read so far."""
        new = {
            name: outputs for name, outputs in events.reads.items() if self._reads.get(name) is not outputs
        }
        if new:
            self._reads |= new
            with self._even_if_interrupted():
                learn_outputs(self._stack, new)
                for producer in self._producers(new):
                    learn_producer_config(producer)

    def learn_all(self, events: Events) -> None:
        """Learn what a program or a provider may quote: what was read, the state and the applied config."""
        self.learn_reads(events)
        with self._even_if_interrupted():
            if self._state is None:
                self._state = learn_state(self._stack)
                self._inputs.learn_like_state(self._state)
                learn_applied_config(self._stack)

    def finish(self, events: Events, plan: Plan) -> None:
        """Learn the secrets that the errors and the plan may quote, and show the remaining messages."""
        self.learn_reads(events)
        if events.errors and not self._preview:
            self._state = None  # A resource that failed halfway may have left new secrets there.
        # A whole preview shows each resource and the config, so with no mask in it there is no secret.
        may_have_secrets = self._has_seen_mask or not events.complete
        if events.errors or (self._preview and may_have_secrets and (self._delayed or _shows_values(plan))):
            self.learn_all(events)
        # The program may have declared more since the state was read.
        self._inputs.learn_like_state(self._state or {})
        self._release()

    def _release(self) -> None:
        delayed, self._delayed = self._delayed, []
        for text in delayed:
            self._say(text)

    @contextmanager
    def _even_if_interrupted(self) -> Iterator[None]:
        """Let a read go on briefly after an interrupt, since the outcome is still reported, and masked."""
        with (
            ignoring(StepStopped, doing="looking for new secrets"),
            self._interrupt.postponed(_LAST_LOOK_SECONDS),
        ):
            yield


def _shows_values(plan: Plan) -> bool:
    outputs = plan.output_changes
    return bool(plan.resources) or outputs.names != outputs.possible or plan.drift not in (None, Drift())
