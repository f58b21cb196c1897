"""Puts the updates in the stacks' histories together into the runs that made them."""

import hashlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from datetime import datetime
from itertools import islice
from typing import Literal

from msgspec import Struct

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.history import Update
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.pulumi_cli.cli import check_login, find_pulumi
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.system.parallel import parallel_map

Result = Literal["ok", "failed", "running", "first phase", "unsettled", "cut short", "unchecked", "checked"]
# By run, newest first, its updates with their steps.
_ByRun = dict[str, list[tuple[str, Update]]]
# How many entries one Pulumi command reads from a history.
_FIRST_PAGE = 25


class RunStep(Struct, frozen=True, kw_only=True):
    """What one run did to one stack, over all of its attempts and phases."""

    id: str
    result: Result
    changes: dict[str, int]
    commit: str | None = None
    dirty: bool = False
    targeted: bool = False
    # After the first phase of a cutover: what was left for the second to delete.
    to_delete: str | None = None


class Waiver(Struct, frozen=True):
    gate: str
    why: str | None
    steps: tuple[str, ...]


class Run(Struct, frozen=True, kw_only=True):
    id: str
    action: str
    # When its last update ended.
    time: datetime
    # None where nobody recorded who ran it. `author` is the commit's.
    by: str | None
    author: str | None
    # None where its steps have different commits, as a revert's may.
    commit: str | None
    branch: str | None
    # False for an update with none of our marks, as bare Pulumi makes.
    marked: bool
    steps: tuple[RunStep, ...]
    waived: tuple[Waiver, ...]
    # For an apply by `ci-run`: where its plan was reviewed, such as `#12`, and who approved it.
    pull_requests: tuple[str, ...] = ()
    approvers: tuple[str, ...] = ()


class Runs(Struct, frozen=True, kw_only=True):
    """The JSON of `history`: only add to it. `ok` says that every stack's history could be read."""

    schema: int = 1
    ok: bool
    runs: tuple[Run, ...]
    # By step, why its history couldn't be read.
    errors: dict[str, str] = {}


def run_id(step: str, update: Update) -> str:
    """Return the id of the run that made an update.

    An update with no run mark is a run by itself. Its id is derived from it, so every clone gives the same.
    """
    if update.run:
        return update.run.id
    facts = (step, update.kind, update.time.timestamp(), update.result, update.message, update.commit)
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:8]


def read_runs(inventory: Inventory, stacks: Sequence[Stack], limit: int) -> Runs:
    """Return the newest runs of these stacks. It reads no state.

    One page of each history comes first. More is read only where it could be part of one of those runs.
    """
    for stack in stacks:
        check_login(stack)
    if stacks:
        find_pulumi(stacks[0])
    errors: dict[str, str] = {}

    def read(entries_of: Callable[[Iterable[Update]], Iterable[Update]]) -> _ByRun:
        def newest(stack: Stack) -> list[Update]:
            history = inventory.history(stack)
            return list(_newest(stack.id, entries_of(history), history, limit))

        readable, updates = [each for each in stacks if each.id not in errors], list[tuple[str, Update]]()
        for stack, answer in zip(readable, parallel_map(newest, readable), strict=True):
            if isinstance(answer, PipelineError):
                errors[stack.id] = redact(str(answer))
            else:
                updates += ((stack.id, update) for update in answer)
        # Backends keep whole seconds. The sort is stable, so a stack's own order decides a tie.
        updates.sort(key=lambda pair: pair[1].time, reverse=True)
        by_run = grouped((run_id(step, update), (step, update)) for step, update in updates)
        return dict(islice(by_run.items(), limit))

    first = read(lambda history: islice(history, _FIRST_PAGE))
    oldest = min(own[-1][1].time for own in first.values()) if len(first) == limit else None
    runs = read(lambda history: _back_to(oldest, history))
    return Runs(ok=not errors, runs=tuple(_run(*each) for each in runs.items()), errors=errors)


def _back_to(moment: datetime | None, history: Iterable[Update]) -> Iterator[Update]:
    """Yield the first page of a history, and then its entries until one is older than that moment."""
    for number, update in enumerate(history, 1):
        yield update
        if moment and number >= _FIRST_PAGE and update.time < moment:
            return


def _newest(step: str, entries: Iterable[Update], history: Iterable[Update], limit: int) -> Iterator[Update]:
    """Yield the entries of a stack's newest runs. No older one can be among the estate's newest."""
    seen = set()
    for update in entries:
        if not update.is_annotation or _is_waived_check(update, history):
            seen.add(run_id(step, update))
            if len(seen) > limit:
                return
            yield update


def _is_waived_check(update: Update, history: Iterable[Update]) -> bool:
    """Tell whether an entry is a pass with a waiver, by a run that made no update that would show it."""
    if not (update.passed and update.run and update.run.waived):
        return False
    checked = next(
        (each for each in history if each.kind == "update" and each.time == update.passed.update), None
    )
    return not (checked and checked.run and checked.run.id == update.run.id)


def _run(name: str, updates: list[tuple[str, Update]]) -> Run:
    """Describe one run. Its updates come newest first."""
    newest = updates[0][1]
    steps = [_step(step, own) for step, own in grouped(reversed(updates)).items()]
    commits = {step.commit for step in steps}
    waived = grouped(
        (waiver, step) for step, update in updates if update.run for waiver in update.run.waived.items()
    )
    return Run(
        id=name,
        action=newest.run.action if newest.run else {"update": "deploy"}.get(newest.kind, newest.kind),
        time=newest.time,
        by=(newest.run and newest.run.by) or newest.deployer or None,
        author=newest.author or None,
        commit=commits.pop() if len(commits) == 1 else None,
        branch=newest.branch or None,
        marked=bool(newest.run or newest.digests),
        pull_requests=tuple(newest.run.pull_requests.split()) if newest.run else (),
        approvers=tuple(newest.run.approvers.split()) if newest.run else (),
        steps=tuple(steps),
        waived=tuple(
            Waiver(gate, why or None, tuple(sorted(set(ids)))) for (gate, why), ids in sorted(waived.items())
        ),
    )


def _step(step: str, updates: list[Update]) -> RunStep:
    """Describe a stack's part in one run. Its updates come oldest first."""
    last = updates[-1]
    return RunStep(
        id=step,
        result=_result(last),
        changes=_changes(updates),
        commit=last.commit or None,
        dirty=last.dirty and bool(last.commit),
        targeted=last.targeted,
        to_delete=last.cutover if last.is_mid_cutover else None,
    )


def _result(update: Update) -> Result:
    if update.result == "in-progress":
        return "running"
    if update.unsettled or update.cut_short:
        return "unsettled" if update.unsettled else "cut short"
    if update.is_mid_cutover:
        return "first phase"
    if update.is_annotation or (update.succeeded and update.unchecked):
        return "checked" if update.is_annotation else "unchecked"
    return "ok" if update.succeeded else "failed"


def _changes(updates: list[Update]) -> dict[str, int]:
    """Add up the counts. A replace counts once, and a stack's own record and its references don't count."""
    counts: dict[str, int] = {}
    for update in updates:
        for op, number in update.counts.items():
            if op in ("create", "import", "update", "replace", "delete"):
                counts[op] = counts.get(op, 0) + number - (op == update.own_record)
    last = next((each for each in reversed(updates) if each.kind == "update"), None)
    if last and last.run and last.run.restored:
        counts["restore"] = last.run.restored
    if last and last.run and last.run.old_copies and last.result == "succeeded":
        counts["delete"] = counts.get("delete", 0) + last.run.old_copies
    return {op: number for op, number in counts.items() if number}
