"""`history`: the runs that changed stacks, newest first."""

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.report_files import print_view
from pulumi_pipeline.commands.requests import selection_of
from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.deployed.runs import read_runs
from pulumi_pipeline.model.errors import ExitCode, PipelineError
from pulumi_pipeline.render.views.history import history_lines
from pulumi_pipeline.system.interrupt import Interrupt
from pulumi_pipeline.views.listing import View

_DEFAULT_LIMIT = 20


def run(call: Call) -> ExitCode:
    limit, pipeline, selection = _limit(call.options.limit), call.load(), selection_of(call)
    with Interrupt().listening() as interrupt:
        deployed = Deployed.for_selection(pipeline, selection)
        choice = View(deployed, selection, from_state=True).choice
        runs = read_runs(deployed.inventory, deployed.pipeline.stacks_among(sorted(choice.why)), limit)
        interrupt.check()
    print_view(call.options, runs, lambda width: history_lines(runs, width), choice.notes)
    return ExitCode.DONE if runs.ok else ExitCode.FAILED


def _limit(text: str | None) -> int:
    if text is None:
        return _DEFAULT_LIMIT
    if not (text.isdecimal() and len(text) < 8 and int(text) >= 1):
        raise PipelineError(f"--limit {text} is not a whole number from 1 up.", "Write it like 50.")
    return int(text)
