"""`exec`: runs a command of the user's, once for each selected stack."""

from functools import cache

from msgspec.structs import replace

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.requests import request_of
from pulumi_pipeline.commands.verbs.action import perform, stdout_set_aside
from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.engine.selector import Selector
from pulumi_pipeline.model.errors import ExitCode, PipelineError, attempt
from pulumi_pipeline.model.request import Request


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
    request = replace(request, selection=selection, command=call.options.command, yes=True, keep_going=True)
    call = call._replace(load=cache(call.load))
    # If the selection is wrong, the run meets the same error and reports it.
    if call.options.json or request.dry or attempt(lambda: _count_stacks(call, request)) != 1:
        return perform(call, request)
    # For one stack, stdout is the command's alone, so that it can be piped or saved.
    with stdout_set_aside() as stdout:
        return perform(call, replace(request, command_stdout=stdout, output_descriptors=(stdout, 2)))


def _count_stacks(call: Call, request: Request) -> int:
    deployed = Deployed.for_request(call.load(), request)
    selector = Selector(deployed, request.selection, deployed.pipeline.new_graph(), deployed.edges.add_edges)
    return len(deployed.pipeline.stacks_among(selector.select(request.action).why))
