"""`exec`: a command of the user's, once for each selected stack."""

from msgspec.structs import replace

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.requests import request_of
from pulumi_pipeline.commands.verbs.action import perform
from pulumi_pipeline.model.errors import ExitCode, PipelineError


def run(call: Call) -> ExitCode:
    if not any(call.options.command[:1]):
        raise PipelineError(
            "exec needs a command, after `--`.",
            "Write it like: pulumi-pipeline exec --stack dev -- pulumi stack history",
        )
    request = request_of(call, "exec")
    # A command that is meant for one stack must not reach its declared prerequisites too.
    selection = replace(request.selection, exclusive=request.selection.exclusive or not call.options.upstream)
    # There is no plan to ask about.
    return perform(
        call, replace(request, selection=selection, command=call.options.command, yes=True, keep_going=True)
    )
