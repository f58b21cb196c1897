"""`list`: shows the steps that a run would take, in order."""

import sys
from functools import partial

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.invoke.task_names import Node, TaskNames
from pulumi_pipeline.commands.report_files import print_view
from pulumi_pipeline.commands.requests import selection_of
from pulumi_pipeline.deployed.deployed import Deployed
from pulumi_pipeline.deployed.outside import progress_to
from pulumi_pipeline.model.edges import Listing
from pulumi_pipeline.model.errors import ExitCode
from pulumi_pipeline.model.ids import scope_of
from pulumi_pipeline.render.terminal.screen import Screen
from pulumi_pipeline.render.views.listing import listing_lines
from pulumi_pipeline.views.listing import View
from pulumi_pipeline.workspace.pipeline import Pipeline


def run(call: Call) -> ExitCode:
    pipeline = call.load()
    listing = listing_of(call, pipeline)
    lines = partial(listing_lines, listing, tasks=pipeline.extensions.has_tasks)
    print_view(call.options, listing, lines, listing.warnings)
    return ExitCode.DONE


def listing_of(call: Call, pipeline: Pipeline) -> Listing:
    selection = selection_of(call)
    is_online = call.options.deployed or selection.pending
    deployed = Deployed.for_selection(pipeline, selection) if is_online else Deployed(pipeline)
    index = pipeline.index
    names = TaskNames(index.steps, pipeline.extensions.own_tasks, index.scopes_without_steps)

    def task_of(step: str) -> str:
        """Return a step's task name. A stack that only the backend has uses its scope's tasks."""
        if deployed.pipeline.is_removed(step):
            return "deploy"
        has_own = step in pipeline.stacks or step in pipeline.python
        return names.of_step(step) if has_own else names.dotted(Node("scope", scope_of(step)))

    view = View(deployed, selection, from_state=is_online)
    listing = view.listing(task_of)
    if call.verb == "graph" and call.options.deployed:
        return view.with_outside_readers(listing, progress_to(Screen(sys.stderr).say))
    return listing
