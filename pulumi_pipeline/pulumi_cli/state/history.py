"""Reads a stack's update history."""

import threading
from collections.abc import Iterator
from datetime import datetime
from itertools import count

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.history import (
    CUT_SHORT_MARK,
    FAILED_MARK,
    LOST_CREATE_MARK,
    PASS_MARK,
    UNSETTLED_MARK,
    WAIVED_MARK,
    WHOLE_MARK,
    Pass,
    RunMark,
    Update,
    read_cutover,
    read_deployer,
    read_pass,
    read_run,
    read_stamp,
)
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.backend import is_cloud
from pulumi_pipeline.pulumi_cli.cli import NoSuchStack, ask, check_backend_has
from pulumi_pipeline.pulumi_cli.names import full_name

_PAGE_SIZE = 25
# Flags that `pulumi import` has, and `pulumi up` doesn't.
_IMPORT_FLAGS = ("file", "from", "out", "generate-code", "protect", "properties", "parent", "provider")


class _Entry(Struct, rename="camel"):
    kind: str
    start_time: datetime
    end_time: datetime | None = None
    result: str = ""
    message: str = ""
    environment: dict[str, str] | None = None
    config: dict[str, msgspec.Raw] | None = None
    resource_changes: dict[str, int] | None = None


class _Imported(Struct):
    id: str


class History:
    """A stack's updates, newest first. Pages are read as they are needed, and kept."""

    def __init__(self, stack: Stack) -> None:
        self._stack = stack
        self._pages: dict[int, list[Update]] = {}
        self._one_reader = threading.Lock()

    def __iter__(self) -> Iterator[Update]:
        """Yield every entry, with what later annotations say of an update copied onto that update."""
        unsettled = cut_short = failed = False
        runs: dict[str, RunMark] = {}
        passes: list[Pass] = []
        for update in self._as_recorded():
            if update.kind == "update":
                run = update.run and runs.get(update.run.id, update.run)
                own = [each for each in passes if each.update == update.time]
                cutover = "" if failed else update.cutover
                marked = replace(update, unsettled=unsettled, cut_short=cut_short, run=run, cutover=cutover)
                yield replace(marked, passed=own[0] if own else None, times_passed=len(own))
            else:
                yield update
            if update.kind != "refresh":
                runs, passes = {}, []
            elif update.is_annotation:
                runs = {update.run.id: update.run, **runs} if update.run else runs
                passes += [update.passed] if update.passed else []
            unsettled = update.kind == "refresh" and (unsettled or update.unsettled)
            cut_short = update.kind == "refresh" and (cut_short or update.cut_short)
            failed = update.kind == "refresh" and (failed or FAILED_MARK in update.message)

    def _as_recorded(self) -> Iterator[Update]:
        for number in count(1):
            with self._one_reader:
                if number not in self._pages:
                    self._pages[number] = self._read_page(number)
            yield from self._pages[number]
            if len(self._pages[number]) != _PAGE_SIZE:
                return

    def newest(self) -> Update | None:
        return next(iter(self), None)

    def is_running(self) -> bool:
        """Tell whether an update is in progress. Only Pulumi Cloud records one before it ends."""
        newest = self.newest()
        return newest is not None and newest.result == "in-progress"

    def changes(self) -> Iterator[Update]:
        """Yield the updates and destroys. Refreshes are left out, because they apply no program."""
        return (update for update in self if update.kind in ("update", "destroy"))

    def last_change(self) -> Update | None:
        return next(self.changes(), None)

    def refresh_since_apply(self) -> Update | None:
        """Return the newest refresh that changed the state, unless a whole update has come after it."""
        for update in self:
            if update.kind == "refresh" and update.has_changes:
                return update
            if update.kind in ("update", "destroy") and update.succeeded and not update.targeted:
                break
        return None

    def _read_page(self, number: int) -> list[Update]:
        stack = self._stack
        try:
            check_backend_has(stack)
            paging = f"--page-size={_PAGE_SIZE}", f"--page={number}"
            answer = ask(stack, "stack", "history", "--json", f"--stack={full_name(stack)}", *paging)
            entries = msgspec.json.decode(answer, type=list[_Entry] | None) or ()
            return [_update(_with_true_kind(entry) if is_cloud(stack) else entry) for entry in entries]
        except NoSuchStack:
            return []
        except msgspec.MsgspecError as error:
            raise StepFailed(f"The history of {stack.id} isn't in a form that we know: {error}") from None


def _with_true_kind(entry: _Entry) -> _Entry:
    """Give `pulumi import` the kind that other backends do. Pulumi Cloud calls it an update.

    It runs no program, so its commit says nothing of what is deployed. It is known by its flags, which only
    newer releases record, or by having done nothing but import.
    """
    counts = {op: number for op, number in (entry.resource_changes or {}).items() if number}
    others = {op: number for op, number in counts.items() if op != "import"}
    # The first update of a stack also creates the stack's own record.
    only_imports = "import" in counts and (others.keys() <= {"same"} or others == {"create": 1})
    has_flag = any(f"pulumi.flag.{flag}" in (entry.environment or {}) for flag in _IMPORT_FLAGS)
    is_bare_update = entry.kind == "update" and read_stamp(entry.message)[0] is None
    return replace(entry, kind="resource-import") if is_bare_update and (only_imports or has_flag) else entry


def _update(entry: _Entry) -> Update:
    facts = entry.environment or {}
    digests, commit, targeted = read_stamp(entry.message)
    counts = {op: number for op, number in (entry.resource_changes or {}).items() if number and op != "same"}
    annotations = (UNSETTLED_MARK, CUT_SHORT_MARK, WAIVED_MARK, FAILED_MARK, LOST_CREATE_MARK, PASS_MARK)
    has_targets = any(f"pulumi.flag.{flag}" in facts for flag in ("target", "exclude"))
    targeted = targeted or (has_targets and not (entry.kind == "destroy" and WHOLE_MARK in entry.message))
    is_whole = entry.result == "succeeded" and not targeted
    # A first update makes the stack's own record. Every later one counts it as the same.
    own_record = {"update": "create", "destroy": "delete" * is_whole}.get(entry.kind, "")
    return Update(
        kind=entry.kind,
        result=entry.result,
        time=entry.end_time or entry.start_time,
        commit=commit or facts.get("git.head", ""),
        branch=facts.get("git.headName", "").removeprefix("refs/heads/"),
        repository="/".join(filter(None, (facts.get(f"vcs.{part}") for part in ("kind", "owner", "repo")))),
        author=facts.get("git.author", ""),
        deployer=read_deployer(entry.message),
        cutover=read_cutover(entry.message),
        message=entry.message,
        has_changes=bool(counts),
        counts=counts,
        own_record="" if (entry.resource_changes or {}).get("same") else own_record,
        run=read_run(entry.message),
        passed=read_pass(entry.message) if (entry.kind, entry.result) == ("refresh", "succeeded") else None,
        is_annotation=entry.kind == "refresh" and any(mark in entry.message for mark in annotations),
        dirty=not commit and facts.get("git.dirty") == "true",
        targeted=targeted,
        digests=digests,
        config_keys=tuple(entry.config or ()),
        unsettled=entry.kind == "refresh" and UNSETTLED_MARK in entry.message,
        cut_short=entry.kind == "refresh" and CUT_SHORT_MARK in entry.message,
        environments=tuple(
            each.id
            for each in msgspec.json.decode(facts.get("stack.environments", "[]"), type=list[_Imported])
        ),
    )
