"""Finds the stack that a project left behind when its `name` changed."""

from pulumi_pipeline.estate.discovery import project_names
from pulumi_pipeline.estate.estate import Estate
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.repository.commits import lines_ever_added, resolve
from pulumi_pipeline.repository.git import Git
from pulumi_pipeline.stacks.listing import Listed, read_listing


def under_former_name(estate: Estate, git: Git, stack: Stack) -> Listed | None:
    """A stack of this one's name that has resources, under a name that its project file once had."""
    if resolve(git, "HEAD") is None:
        return None
    # Git takes a project file that was copied from another for that one's heir.
    in_use = {project.name for project in estate.projects.values()}
    had = project_names(lines_ever_added(git, estate.relative(stack.project.file)))
    for name in dict.fromkeys(each for each in had if each not in in_use):
        for row in read_listing(stack, name).get((name, stack.name), ()):
            if row.resource_count and stack.organization in (None, row.organization):
                return row
    return None
