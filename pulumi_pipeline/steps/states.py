"""Every state that a step can be in during a run, and which may follow which."""

from typing import Literal, NamedTuple

from pulumi_pipeline.model.report import Status

State = Literal[
    "new", "optional", "queued", "planned", "deferred", "ready", "stale", "applied", "verified", "awaiting",
    "done", "failed", "refused", "held", "blocked", "unneeded", "unsupported", "skipped", "declined",
    "cancelled", "waiting",
]  # fmt: skip


class Row(NamedTuple):
    # What a report calls it.
    status: Status
    # Whether the run would act on it, as things stand.
    active: bool
    next_states: tuple[State, ...] = ()


# The ways in which any step that has work left can end.
_ENDS: tuple[State, ...] = ("failed", "refused", "held", "blocked", "skipped", "declined", "cancelled")

STATES: dict[State, Row] = {
    # Selected, and still to be admitted.
    "new": Row("ok", True, ("queued", *_ENDS)),
    # Only `--downstream` brought it in. It is admitted if a producer gives it cause to run.
    "optional": Row("ok", False, ("queued", "unneeded", *_ENDS)),
    # Being planned, which may take several previews and waits for producers.
    "queued": Row("ok", True, ("planned", "deferred", "unsupported", *_ENDS)),
    "planned": Row("ok", True, ("ready", "awaiting", "waiting", *_ENDS)),
    # It can only be planned once a producer has been applied.
    "deferred": Row("deferred", True, ("stale", "waiting", *_ENDS)),
    # Its producers have ended, and the gates have let it through once more.
    "ready": Row("ok", True, ("applied", "planned", "stale", "awaiting", *_ENDS)),
    # What its plan rested on has changed, or its apply stopped short. It is planned and gated again.
    "stale": Row("ok", True, ("planned", "deferred", "awaiting", *_ENDS)),
    "applied": Row("ok", True, ("verified", "failed", "cancelled")),
    "verified": Row("ok", True, ("done", "awaiting", "refused", "failed", "cancelled")),
    # The first phase of a cutover is done. Its deletes wait for its consumers.
    "awaiting": Row("deferred", True, ("stale", "applied", *_ENDS)),
    # It isn't applied until an earlier wave has baked. With `--wait`, its turn then comes again.
    "waiting": Row("deferred", True, ("planned", "deferred", *_ENDS)),
    # With `--wait`, it is checked again once it has baked, as is one that is awaiting.
    "done": Row("ok", True, ("applied",)),
    "failed": Row("failed", True, ("blocked",)),
    "refused": Row("refused", True, ("blocked",)),
    "cancelled": Row("cancelled", True, ("blocked",)),
    "declined": Row("cancelled", True),
    # A hold keeps it out of the run, and the rest goes on.
    "held": Row("refused", False),
    # It waits for a step that is held, or that has failed under `--keep-going`.
    "blocked": Row("skipped", False),
    # No producer gives it cause to run. One still may, by doing more than its plan showed.
    "unneeded": Row("skipped", False, ("stale", "waiting", *_ENDS)),
    # It has no such action.
    "unsupported": Row("skipped", False, ("blocked",)),
    "skipped": Row("skipped", False, ("blocked",)),
}

UNPLANNED: tuple[State, ...] = ("new", "optional", "queued")
UNAPPLIED: tuple[State, ...] = (*UNPLANNED, "planned", "deferred", "ready", "stale")
BEING_CHECKED: tuple[State, ...] = ("applied", "verified")
WENT_WRONG: tuple[State, ...] = ("failed", "refused", "cancelled", "declined")
HAS_NO_MORE_TO_DO: tuple[State, ...] = ("done", "skipped", "unneeded", "unsupported")
