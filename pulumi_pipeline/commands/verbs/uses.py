"""`uses`: the deployed resources that use the selected stacks' outputs, or one object."""

import sys

from msgspec.structs import replace

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.report_files import print_view
from pulumi_pipeline.commands.requests import selection_of
from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.deployed.outside import progress_to
from pulumi_pipeline.model.errors import ExitCode, PipelineError
from pulumi_pipeline.pulumi_cli.cli import check_login, find_pulumi
from pulumi_pipeline.render.terminal.screen import Screen
from pulumi_pipeline.render.views.uses import uses_lines
from pulumi_pipeline.system.interrupt import Interrupt
from pulumi_pipeline.views.listing import View
from pulumi_pipeline.views.uses import UseSearch


def run(call: Call) -> ExitCode:
    pipeline, selection, text = call.load(), selection_of(call), call.options.id
    if text is not None and not text.strip():
        raise PipelineError("--id needs a value.", "Give an object's id, ARN or address.")
    with Interrupt().listening() as interrupt:
        deployed = Deployed.for_selection(pipeline, selection)
        # A stack's declared prerequisites would only be in the way.
        choice = View(
            deployed, replace(selection, exclusive=selection.exclusive or not selection.upstream)
        ).choice
        stacks = deployed.pipeline.stacks_among(sorted(choice.why))
        for stack in stacks:
            check_login(stack)
        if stacks:
            find_pulumi(stacks[0])
        search = UseSearch(deployed, stacks, progress_to(Screen(sys.stderr).say))
        found = search.of_outputs() if text is None else search.of_object(text.strip())
        interrupt.check()
    print_view(call.options, found, lambda width: uses_lines(found, width), choice.notes)
    return ExitCode.DONE if found.ok else ExitCode.FAILED
