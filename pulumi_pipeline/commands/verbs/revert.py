"""`revert`: deploy stacks as they were, and show the run as a deploy is shown."""

from functools import partial

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.requests import request_of
from pulumi_pipeline.commands.verbs.action import perform
from pulumi_pipeline.model.errors import ExitCode
from pulumi_pipeline.revert.run import revert


def run(call: Call) -> ExitCode:
    carry_out = partial(revert, to=call.options.to, run=call.options.run)
    return perform(call, request_of(call, "revert"), run=carry_out)
