"""Turns options into the values that the engine takes."""

from pathlib import Path
from typing import cast

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.report_files import read_report
from pulumi_pipeline.model.durations import parse_duration
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.report import Action
from pulumi_pipeline.model.request import Request, Selection

_MOST_PARALLEL = 1000
_LONGEST_REASON = 500


def selection_of(call: Call) -> Selection:
    options = call.options
    return Selection(
        scope=call.scope,
        stacks=options.stack,
        steps=options.step,
        all=options.all,
        changed=options.changed or options.since is not None,
        since=options.since,
        pending=options.pending,
        exclusive=options.exclusive or bool(options.target),
        upstream=options.upstream,
        downstream=options.downstream,
    )


def request_of(call: Call, action: str) -> Request:
    options, timeout = call.options, call.options.step_timeout
    spelt_out = {"checkout": options.allow_stale_checkout, "inputs": options.allow_stale_inputs}
    approved = read_report(options.approved) if options.approved else None
    allow = frozenset([*options.allow, *(gate for gate, is_given in spelt_out.items() if is_given)])
    if options.why and not allow:
        raise PipelineError("--why gives the reason for a waiver.", "Add --allow GATE, or drop --why.")
    return Request(
        action=cast(Action, action),
        selection=selection_of(call),
        parallel=None if options.parallel is None else _parallel(options.parallel),
        step_timeout=None if timeout is None else seconds_of("--step-timeout", timeout),
        expect_no_changes=options.expect_no_changes,
        yes=options.yes,
        keep_going=options.keep_going,
        wait=options.wait,
        revert_on_failure=options.revert_on_failure,
        dry=options.dry,
        allow=allow,
        why=reason_of(options.why),
        approved=approved,
        # A reviewed repair of drift is only the same plan after the same refresh.
        refresh=options.refresh or any(step.drift for step in (approved.steps if approved else ())),
        targets=options.target,
        remove=options.remove,
        sandbox=options.sandbox,
        until=None if options.until is None else seconds_of("--until", options.until),
        expired=options.expired,
        for_review=options.json or any(not name.endswith(".md") for name in options.report),
        report_files=tuple(Path(name) for name in (*options.report, options.approved) if name),
    )


def reason_of(text: str | None) -> str:
    """Return the text of `--why` as one line that can be stored."""
    why = " ".join((text or "").split())
    if len(why) > _LONGEST_REASON:
        raise PipelineError(f"--why is over the limit of {_LONGEST_REASON} characters.", "Shorten it.")
    if why != why.encode(errors="replace").decode():
        raise PipelineError("--why is not UTF-8 text.", "Use a UTF-8 locale.")
    return why


def seconds_of(flag: str, text: str) -> float:
    try:
        return parse_duration(text)
    except PipelineError as error:
        raise PipelineError(f"{flag}: {error.message}", error.hint) from None


def _parallel(text: str) -> int:
    if not (text.isdecimal() and len(text) < 6 and 1 <= int(text) <= _MOST_PARALLEL):
        raise PipelineError(
            f"--parallel {text} is not a number from 1 to {_MOST_PARALLEL}.", "Write it like 8."
        )
    return int(text)
