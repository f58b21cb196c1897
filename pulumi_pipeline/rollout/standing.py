"""Reads from a stack's history whether the version that it runs has passed its check, and has baked.

Every update of a stack that has a check must be followed by a recorded pass. A bake has ended once a second
pass began at least the bake's time after the version was applied. So no roll-out has any state of its own.
"""

from collections.abc import Callable, Iterator
from datetime import datetime, timedelta
from itertools import chain, islice, tee

from msgspec import Struct

from pulumi_pipeline.model.durations import parse_duration
from pulumi_pipeline.model.history import Update
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.rollout import clock
from pulumi_pipeline.workspace.config.keys import Config

# History drops the fraction of a second from an update's time, and that must not shorten a bake.
_ROUNDING = timedelta(seconds=1)
# How far back the bake of a revert's files is looked for. If it isn't found, they bake again.
_MOST_UPDATES_SEARCHED = 100


class Demands(Struct, frozen=True):
    """What the config asks of each version of one stack."""

    verify: str = ""
    bake: float = 0

    def __bool__(self) -> bool:
        return bool(self.verify or self.bake)


def demands_on(config: Config, stack: Stack) -> Demands:
    """Return the stack's check and bake time. A sandbox's copy doesn't bake."""
    if stack.removed:
        return Demands()
    settings = config.settings_for(stack.id)
    return Demands(settings.verify, 0 if stack.sandbox else parse_duration(settings.bake or "0"))


class Standing(Struct, frozen=True):
    """How far one version of a stack has got. The defaults are for a stack of which nothing is asked."""

    is_checked: bool = True
    # When its bake ends. It stays set after that time until the second check has passed.
    bakes_until: datetime | None = None
    has_command: bool = False

    @property
    def is_proven(self) -> bool:
        return self.is_checked and self.bakes_until is None

    @property
    def is_due(self) -> bool:
        """Whether a check that passed now would take it further."""
        return not self.is_checked or (self.bakes_until is not None and self.bakes_until <= clock.now())

    @property
    def lack(self) -> str:
        """Say what it lacks, in words that continue a sentence about the stack. A proven one lacks none."""
        if not self.is_checked:
            return "has not passed its check" if self.has_command else "has not begun to bake"
        if self.bakes_until is None:
            return ""
        if self.is_due:
            return "has baked, and must pass its check again"
        return f"bakes until {clock.shown(self.bakes_until)}"


class Unproven(Struct, frozen=True):
    """A check or a bake that some deletes wait for. `--allow` with its gate lifts the wait."""

    step: str
    lack: str
    gate: str

    @property
    def as_waived(self) -> str:
        return f"Old resources are deleted, though {self.step} {self.lack}."


def standing(config: Config, inventory: Inventory, stack: Stack) -> Standing:
    """Return the standing of the version that runs now. If nothing is asked of the stack, nothing is read."""
    demands = demands_on(config, stack)
    if not (demands and inventory.summary(stack).resources):
        return Standing()
    if inventory.summary(stack).unfinished or inventory.has_unrecorded_write(stack):
        return Standing(is_checked=False, has_command=bool(demands.verify))
    return _standing_at(clock.now(), demands, inventory.history(stack).changes())


def standing_of_version(
    config: Config, inventory: Inventory, stack: Stack, is_wanted: Callable[[Update], bool]
) -> tuple[Standing, bool] | None:
    """Return the standing of the newest wanted update, and whether it is the stack's last.

    One that another has followed stays as it stood then. Return None if the history has no such update.
    """
    updates, ended = inventory.history(stack).changes(), None
    for update in updates:
        if is_wanted(update):
            if ended is None:
                return standing(config, inventory, stack), True
            return _standing_at(ended, demands_on(config, stack), chain([update], updates)), False
        ended = update.time
    return None


def has_taken_effect(update: Update) -> bool:
    """Tell whether an update may have done all but its deletes. Only a new plan can confirm that."""
    has_repeated = update.run is not None and update.run.version == "same" and update.result == "failed"
    return update.kind == "update" and (update.result == "succeeded" or update.is_mid_cutover or has_repeated)


def version_of(last: Update, earlier: Iterator[Update]) -> tuple[list[Update], Iterator[Update]]:
    """Split a history, newest first, into the updates of its last version and those before them."""
    version = [last]
    for before in earlier:
        if not _repeats(version[-1], before):
            return version, chain([before], earlier)
        version.append(before)
    return version, earlier


def _standing_at(
    moment: datetime, demands: Demands, updates: Iterator[Update], *, looks_back: bool = True
) -> Standing:
    """Return a stack's standing at a moment, given its updates until then, newest first."""
    last, has_command = next(updates, None), bool(demands.verify)
    if last is None:
        return Standing(is_checked=False, has_command=has_command)
    if has_command:
        is_checked = last.passed is not None and last.passed.verified
    else:
        is_checked = last.passed is not None or (last.succeeded and not last.unchecked)
    if not (is_checked and demands.bake):
        return Standing(is_checked, has_command=has_command)
    version, earlier = version_of(last, updates)
    first = version[-1]
    until = first.time + _ROUNDING + timedelta(seconds=demands.bake)
    if has_command and last.passed:
        has_baked = last.passed.at >= until and sum(each.times_passed for each in version) > 1
    else:
        has_baked = moment >= until
    if looks_back and not has_baked and first.run and first.run.action == "revert":
        has_baked = _has_baked_before(first, demands, earlier)
    return Standing(True, None if has_baked else until, has_command)


def _has_baked_before(revert: Update, demands: Demands, earlier: Iterator[Update]) -> bool:
    """Tell whether the files that a revert brought back were once proven, and so need no second bake."""
    ended, earlier = revert.time, islice(earlier, _MOST_UPDATES_SEARCHED)
    while update := next(earlier, None):
        is_same_commit = bool(update.commit) and update.commit == revert.commit and not update.dirty
        if update.kind == "update" and (update.digests == revert.digests or is_same_commit):
            earlier, copy = tee(earlier)
            if _standing_at(ended, demands, chain([update], copy), looks_back=False).is_proven:
                return True
        ended = update.time
    return False


def _repeats(update: Update, before: Update) -> bool:
    """Tell whether an update left the stack on the version that the one before it had applied."""
    if not update.kind == before.kind == "update":
        return False
    if update.counts.keys() & {"create", "replace", "import"}:
        return False
    if update.run and update.run.version:
        return update.run.version == "same"
    # It may have finished an update that was killed, which leaves no entry, so its files must match too.
    is_same_commit = bool(update.commit) and update.commit == before.commit and not update.dirty
    return (
        update.succeeded
        and before.succeeded
        and not update.counts.keys() & {"update", "delete"}
        and (is_same_commit or (update.digests is not None and update.digests == before.digests))
    )
