"""`outputs`: prints the deployed outputs of the selected stacks."""

import sys
from collections.abc import Iterator

from msgspec.structs import replace

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.report_files import print_json
from pulumi_pipeline.commands.requests import selection_of
from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.model.errors import ExitCode, PipelineError, did_you_mean
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.redaction import printable
from pulumi_pipeline.model.request import Selection
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.render.lines import Line, unmasked_parts
from pulumi_pipeline.render.terminal.ci_logs import screen_for
from pulumi_pipeline.render.terminal.screen import Screen
from pulumi_pipeline.render.views.outputs import bare, output_rows
from pulumi_pipeline.sandboxes.search import find_sandboxes
from pulumi_pipeline.system.interrupt import Interrupt
from pulumi_pipeline.views.listing import View
from pulumi_pipeline.views.outputs import Outputs, StackOutputs, deployed_outputs
from pulumi_pipeline.workspace.pipeline import Pipeline


def run(call: Call) -> ExitCode:
    options, errors = call.options, Screen(sys.stderr)
    with Interrupt().listening() as interrupt:
        stacks, notes = _selected(call)
        found = deployed_outputs(stacks, show_secrets=options.show_secrets, notes=notes)
        interrupt.check()
    errors.warn(found.notes)
    for step in found.steps:
        if step.error:
            errors.explain(f"error: The outputs of {step.id} can't be read: {step.error}")
    if options.name is None:
        _print_all(call, found)
    elif found.ok:
        _print_one(call, found, options.name)
    return ExitCode.DONE if found.ok else ExitCode.FAILED


def _selected(call: Call) -> tuple[list[Stack], list[str]]:
    if call.options.sandbox is None:
        return _bases(call, call.load())
    name, pipeline = call.options.sandbox, call.load()
    found = find_sandboxes(pipeline.estate, name)
    if not found:
        raise PipelineError(f"There is no sandbox {name}.", "`pulumi-pipeline status` lists them.")
    copies = sorted(found[0].copies, key=lambda stack: stack.id)
    if selection_of(call) == Selection():
        return copies, []
    named = {stack.id for stack in _bases(call, pipeline)[0]}
    return [stack for stack in copies if stack.id in named], []


def _bases(call: Call, pipeline: Pipeline) -> tuple[list[Stack], list[str]]:
    """Return the selected stacks, and the notes on their selection."""
    selection = selection_of(call)
    deployed = Deployed.for_selection(pipeline, selection)
    # A stack's declared prerequisites would only be in the way.
    narrowed = replace(selection, exclusive=selection.exclusive or not selection.upstream)
    choice = View(deployed, narrowed).choice
    return deployed.pipeline.stacks_among(sorted(choice.why)), choice.notes


def _print_all(call: Call, found: Outputs) -> None:
    lines = [line for step in found.steps if not step.error for line in _lines(step)]
    if call.options.json:
        print_json(found)
    elif call.options.show_secrets:
        # A screen would mask the password in a URL.
        texts = ("".join(text for text, _ in unmasked_parts(line)) for line in lines)
        Screen(sys.stdout).write("".join(f"{printable(text)}\n" for text in texts))
    else:
        screen_for(sys.stdout).show(lines if found.steps else ["No stacks."])


def _lines(step: StackOutputs) -> Iterator[Line]:
    remark = "" if step.outputs else ": no outputs" if step.deployed else ": not deployed"
    yield [(step.id, "bold"), (remark, "dim")]
    yield from output_rows(step.outputs)


def _print_one(call: Call, found: Outputs, name: str) -> None:
    having = [step for step in found.steps if name in step.outputs]
    if not having:
        raise _no_such_output(found, name)
    if len(having) > 1:
        raise PipelineError(
            f"--name prints one value, and {some(step.id for step in having)} each have {name!r}.",
            "Select one stack.",
        )
    if name in having[0].secret and not call.options.show_secrets:
        raise PipelineError(
            f"{name!r} of {having[0].id} holds a secret.", "To print it, pass --show-secrets."
        )
    value, screen = having[0].outputs[name], Screen(sys.stdout)
    if call.options.json:
        print_json(value)
    else:
        screen.write(f"{printable(bare(value)) if screen.is_terminal else bare(value)}\n")


def _no_such_output(found: Outputs, name: str) -> PipelineError:
    known = sorted({each for step in found.steps for each in step.outputs})
    absent = [step.id for step in found.steps if not step.deployed]
    hint = f"Not deployed: {some(absent)}." if absent else f"There are: {some(known, 10)}." if known else ""
    where = found.steps[0].id if len(found.steps) == 1 else "The selection"
    return PipelineError(f"{where} has no output {name!r}.", did_you_mean(name, known) or hint)
