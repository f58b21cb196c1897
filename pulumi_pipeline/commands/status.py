"""`status`: where each step stands."""

import sys

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.report_files import print_json
from pulumi_pipeline.commands.requests import selection_of
from pulumi_pipeline.engine.knowledge import Knowledge
from pulumi_pipeline.engine.listing import View
from pulumi_pipeline.engine.status import read_status
from pulumi_pipeline.model.errors import ExitCode
from pulumi_pipeline.model.interrupt import INTERRUPT
from pulumi_pipeline.render.screen import Screen
from pulumi_pipeline.render.status import status_lines


def run(call: Call) -> ExitCode:
    knowledge = Knowledge(call.load())
    with INTERRUPT.listening():
        choice = View(knowledge, selection_of(call)).choice
        status = read_status(knowledge, sorted(choice.why), choice.notes)
        INTERRUPT.check()
    if call.options.json:
        print_json(status)
    else:
        screen = Screen(sys.stdout)
        screen.show(status_lines(status, screen.width))
    Screen(sys.stderr).warn(status.notes)
    return ExitCode.DONE if status.ok else ExitCode.FAILED
