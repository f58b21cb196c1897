"""`doctor`: what is wrong with the tools, backends and states, and the commands that fix it."""

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.report_files import print_view
from pulumi_pipeline.commands.requests import selection_of
from pulumi_pipeline.model.errors import ExitCode
from pulumi_pipeline.render.views.doctor import doctor_lines
from pulumi_pipeline.system.interrupt import Interrupt
from pulumi_pipeline.views.doctor import examine


def run(call: Call) -> ExitCode:
    pipeline = call.load()
    with Interrupt().listening() as interrupt:
        diagnosis = examine(pipeline, selection_of(call))
        interrupt.check()
    print_view(call.options, diagnosis, lambda width: doctor_lines(diagnosis, width), diagnosis.notes)
    return ExitCode.DONE if diagnosis.ok else ExitCode.FAILED
