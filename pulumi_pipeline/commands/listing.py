"""`list`: the steps that a run would take, in order."""

import sys

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.report_files import print_json
from pulumi_pipeline.commands.requests import selection_of
from pulumi_pipeline.commands.task_names import TaskNames
from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.inspect.listing import View
from pulumi_pipeline.model.edges import Listing
from pulumi_pipeline.model.errors import ExitCode
from pulumi_pipeline.pipeline.pipeline import Pipeline
from pulumi_pipeline.render.listing import listing_lines
from pulumi_pipeline.render.screen import Screen


def run(call: Call) -> ExitCode:
    pipeline = call.load()
    listing = listing_of(call, pipeline)
    if call.options.json:
        print_json(listing)
    else:
        screen = Screen(sys.stdout)
        screen.show(listing_lines(listing, screen.width, tasks=pipeline.extensions.has_tasks))
    Screen(sys.stderr).warn(listing.warnings)
    return ExitCode.DONE


def listing_of(call: Call, pipeline: Pipeline) -> Listing:
    view = View(Deployed(pipeline), selection_of(call), from_state=call.options.deployed)
    return view.listing(TaskNames(pipeline.index.steps, pipeline.extensions.own_tasks).of_step)
