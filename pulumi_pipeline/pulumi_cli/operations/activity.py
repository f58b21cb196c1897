"""Follows an operation's resources as they begin and end."""

import time
from collections.abc import Callable

from pulumi_pipeline.model.listener import ResourceEnded
from pulumi_pipeline.model.plan import described
from pulumi_pipeline.pulumi_cli.event_types import ENGINE_OPS, EngineStep, name_in

# A replace takes up to three steps, and is reported once its new object exists.
_OUTCOMES = {
    "create": "created",
    "import": "imported",
    "update": "updated",
    "delete": "deleted",
    "create-replacement": "replaced",
    "import-replacement": "replaced",
    "read-replacement": "replaced",
    "delete-replaced": "deleted the old",
    "remove-pending-replace": "forgot",
    # Only an option has changed.
    "same": "updated",
}


class Activity:
    def __init__(self, working_on: Callable[[str], None], ended: Callable[[ResourceEnded], None]) -> None:
        self._working_on = working_on
        self._ended = ended
        self._in_flight: dict[str, tuple[str, float]] = {}

    def begin(self, step: EngineStep) -> None:
        if step.op != "same":
            self._in_flight[step.urn] = f"{step.op} {name_in(step.urn)}", time.monotonic()
        self._show_oldest()

    def end(
        self, step: EngineStep, *, is_reported: bool, outcome: str = "", error: str | None = None
    ) -> None:
        """Note that a step has ended. Unless an `outcome` is given, the step's op says what it came to."""
        _, began = self._in_flight.pop(step.urn, ("", time.monotonic()))
        outcome = outcome or _OUTCOMES.get(
            step.op, "" if step.op in ENGINE_OPS else f"took the step {step.op} on"
        )
        if step.op.startswith("delete") and step.state.retain_on_delete:
            outcome = outcome.replace("deleted", "forgot")
        if error is not None:
            outcome = f"failed to {step.op.partition('-')[0]}"
        if outcome and is_reported:
            seconds, is_old_copy = time.monotonic() - began, step.op == "delete-replaced"
            name = name_in(step.urn)
            # Two objects have this name, so the line must say which one is gone.
            label = described(name, step.type, step.state.id) if is_old_copy else name
            self._ended(ResourceEnded(step.urn, label, outcome, seconds, error, is_old_copy))
        self._show_oldest()

    def _show_oldest(self) -> None:
        oldest, _ = next(iter(self._in_flight.values()), ("", 0))
        others = len(self._in_flight) - 1
        self._working_on(f"{oldest}, and {others:,} more" if others > 0 else oldest)
