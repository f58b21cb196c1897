"""`status`: where each step stands."""

import sys

from msgspec.structs import replace

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.report_files import print_json
from pulumi_pipeline.commands.requests import selection_of
from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.inspect.listing import View
from pulumi_pipeline.inspect.sandboxes import read_sandboxes
from pulumi_pipeline.inspect.status import read_status
from pulumi_pipeline.model.errors import ExitCode, PipelineError, attempt
from pulumi_pipeline.model.interrupt import Interrupt
from pulumi_pipeline.render.sandboxes import sandbox_lines
from pulumi_pipeline.render.screen import Screen
from pulumi_pipeline.render.status import status_lines


def run(call: Call) -> ExitCode:
    pipeline, selection = call.load(), selection_of(call)
    with Interrupt().listening() as interrupt:
        deployed = Deployed.for_selection(pipeline, selection)
        choice = View(deployed, selection, from_state=True).choice
        status = read_status(deployed, sorted(choice.why), choice.notes)
        # Listing a bucket downloads every state in it, which a question about some steps shouldn't cost.
        found = () if call.options.step else attempt(lambda: read_sandboxes(deployed.pipeline.estate))
        if isinstance(found, PipelineError):
            status = replace(status, notes=(*status.notes, found.message))
        else:
            status = replace(status, sandboxes=found)
        interrupt.check()
    if call.options.json:
        print_json(status)
    else:
        screen = Screen(sys.stdout)
        screen.show([*status_lines(status, screen.width), *sandbox_lines(status.sandboxes, screen.width)])
    Screen(sys.stderr).warn(status.notes)
    return ExitCode.DONE if status.ok else ExitCode.FAILED
