"""`hold` and `release`: keep everyone else's mutations off steps, and let them back."""

import sys
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.requests import reason_of, seconds_of, selection_of
from pulumi_pipeline.gates import origin
from pulumi_pipeline.model.errors import ExitCode, PipelineError
from pulumi_pipeline.model.wording import command, count, some
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.render.lines import paragraph
from pulumi_pipeline.render.terminal.screen import Screen
from pulumi_pipeline.repository import holding
from pulumi_pipeline.repository.holds import Hold, clock_time
from pulumi_pipeline.repository.remote import origin_urls
from pulumi_pipeline.workspace.backend_steps import with_named
from pulumi_pipeline.workspace.graph.selection import named_steps
from pulumi_pipeline.workspace.pipeline import Pipeline

_LONGEST_HOLD = timedelta(days=365)
_MOST_STEPS_NAMED = 6


def run(call: Call) -> ExitCode:
    pipeline, selection = call.load(), selection_of(call)
    if selection.is_empty and (call.verb == "hold" or call.options.force):
        raise PipelineError(
            f"Nothing is selected to {call.verb}.", "Give --step SCOPE/STACK, --stack NAME or --all."
        )
    pipeline = with_named(pipeline, Inventory(), selection)
    steps = named_steps(pipeline.index, selection)
    return (_hold if call.verb == "hold" else _release)(call, pipeline, steps)


def _hold(call: Call, pipeline: Pipeline, steps: Sequence[str]) -> ExitCode:
    options, screen = call.options, Screen(sys.stdout)
    why, until = _reason(options.why), _expiry(options.until)
    if not steps:
        raise PipelineError("There is no step to hold.", "Add a stack file, or check scopes_dir.")
    # A hold pushed to a fork would stop nobody.
    expected = pipeline.config.origin
    if expected and (objections := list(origin.objections(expected, origin_urls(pipeline.git)))):
        return _refuse("origin", [each.reason for each in objections], "Nothing was held.")
    in_the_way = holding.take(pipeline.git, steps, why, until, dry=options.dry)
    if in_the_way:
        ask = f"Nothing was held. Ask them to run: {command('release', [hold.step for hold in in_the_way])}"
        return _refuse("hold", _described(in_the_way), ask)
    ending = f" until {clock_time(until)}" if until else ""
    screen.say(f"{'Would hold' if options.dry else 'You hold'} {some(steps, 20)}{ending}: {why}", "bold")
    if not options.dry:
        line = command("release", steps if len(steps) <= _MOST_STEPS_NAMED else ())
        screen.say(f"Everyone else's changes are refused. When you are done, run: {line}")
    return ExitCode.DONE


def _release(call: Call, pipeline: Pipeline, steps: Sequence[str]) -> ExitCode:
    options, screen = call.options, Screen(sys.stdout)
    unnamed = selection_of(call).is_empty
    others: holding.Others = "leave" if unnamed else "lift" if options.force else "refuse"
    lifted, in_the_way = holding.lift(pipeline.git, steps, others, dry=options.dry)
    if in_the_way:
        line = command("release", [hold.step for hold in in_the_way], "--force")
        return _refuse("hold", _described(in_the_way), f"Nothing was released. If they are done, run: {line}")
    for hold in lifted:
        screen.say(f"{'Would release' if options.dry else 'Released'} {hold.step}, {hold}")
    if not lifted:
        what = steps[0] if len(steps) == 1 else f"any of {count(len(steps), 'step')}"
        screen.say(f"You have no hold on {what}." if unnamed else f"There is no hold on {what}.")
    return ExitCode.DONE


def _reason(text: str | None) -> str:
    why = reason_of(text)
    if not why:
        raise PipelineError(
            "A hold needs a reason, for the people whom it will refuse.", 'Add --why "what you are doing".'
        )
    return why


def _expiry(text: str | None) -> datetime | None:
    if text is None:
        return None
    seconds = seconds_of("--until", text)
    if not 0 < seconds <= _LONGEST_HOLD.total_seconds():
        raise PipelineError(
            f"--until {text} is not a time above 0 and up to {_LONGEST_HOLD.days}d.",
            "For a hold with no end, leave it out.",
        )
    return datetime.now(UTC) + timedelta(seconds=seconds)


def _described(holds: Sequence[Hold]) -> list[str]:
    return [f"{hold.step} is {hold}" for hold in holds]


def _refuse(gate: str, reasons: Sequence[str], ending: str) -> ExitCode:
    screen = Screen(sys.stdout)
    screen.say(f"Refused by {gate}", "bold red")
    for reason in reasons:
        screen.show(paragraph(reason, screen.width, "  "))
    screen.say(ending)
    return ExitCode.REFUSED
