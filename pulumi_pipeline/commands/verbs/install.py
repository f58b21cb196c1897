"""`install`: installs the dependencies and plugins of the selected steps, by default of every project."""

from msgspec.structs import replace

from pulumi_pipeline.commands.call import Call
from pulumi_pipeline.commands.requests import request_of
from pulumi_pipeline.commands.verbs.action import perform
from pulumi_pipeline.model.errors import ExitCode
from pulumi_pipeline.model.report import Report
from pulumi_pipeline.model.request import Selection
from pulumi_pipeline.workspace.discovery.estate import stack_in
from pulumi_pipeline.workspace.pipeline import Pipeline


def run(call: Call) -> ExitCode:
    request = request_of(call, "install")
    selection = replace(request.selection, all=request.selection.all or request.selection.is_empty)
    loading = call._replace(load=lambda: _with_every_project(call.load(), selection))
    return perform(loading, replace(request, selection=selection), _without_python_steps)


def _with_every_project(pipeline: Pipeline, selection: Selection) -> Pipeline:
    """Add the step `<scope>/*` for each project with no known stack, so that no backend need be asked."""
    if selection.stacks or selection.pending or selection.upstream or selection.downstream:
        return pipeline
    projects = (pipeline.estate.projects[scope] for scope in pipeline.index.scopes_without_steps)
    return pipeline.with_stacks([stack_in(pipeline.config, each, "*", needs_file=False) for each in projects])


def _without_python_steps(report: Report) -> Report:
    return replace(report, steps=tuple(step for step in report.steps if not step.no_action))
