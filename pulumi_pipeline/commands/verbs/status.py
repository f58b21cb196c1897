"""`status`: where each step stands."""

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.report_files import print_view
from pulumi_pipeline.commands.requests import selection_of
from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.model.errors import ExitCode
from pulumi_pipeline.render.views.status import status_lines
from pulumi_pipeline.system.interrupt import Interrupt
from pulumi_pipeline.views.listing import View
from pulumi_pipeline.views.status import read_status, with_sandboxes


def run(call: Call) -> ExitCode:
    pipeline, selection = call.load(), selection_of(call)
    with Interrupt().listening() as interrupt:
        deployed = Deployed.for_selection(pipeline, selection)
        choice = View(deployed, selection, from_state=True).choice
        status = read_status(deployed, sorted(choice.why), choice.notes)
        # Listing a bucket downloads every state in it, which a question about some steps shouldn't cost.
        if not call.options.step:
            status = with_sandboxes(status, deployed.pipeline.estate)
        interrupt.check()
    print_view(call.options, status, lambda width: status_lines(status, width), status.notes)
    return ExitCode.DONE if status.ok else ExitCode.FAILED
