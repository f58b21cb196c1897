"""The `new-stack` gate refuses to create a stack that may only look new.

The wrong login, or a renamed project, makes a deployed stack look new.
"""

import os
import shlex

from pulumi_pipeline.gates.gate import Gate, Objection, Subject, cannot_check, warning
from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.listing import Listed, read_listing
from pulumi_pipeline.repository.commits import is_shallow, lines_ever_added, resolve
from pulumi_pipeline.repository.git import Git
from pulumi_pipeline.workspace.changes.attribution import DEEPEN
from pulumi_pipeline.workspace.discovery.estate import Estate
from pulumi_pipeline.workspace.discovery.projects import project_names


class NewStack(Gate):
    name = "new-stack"
    actions = ("diff", "deploy")
    moments = ("plan",)

    def check(self, subject: Subject) -> list[Objection] | None:
        step, reviewed = subject.step, self.context.reviewed.get(subject.step.id)
        backend = step.planned.new_stack_in
        if backend is None:
            return None
        was_reviewed = reviewed is not None and reviewed.new_stack_in == backend
        stack, git = self.pipeline.stacks[step.id], self.pipeline.git
        # A preview that failed is checked too, since it fails when its config is under the old name.
        old = attempt(lambda: _under_former_name(self.pipeline.estate, git, stack)) if git else None
        if isinstance(old, Listed):
            return [Objection(_rename_advice(stack, old), refuses=not was_reviewed)]
        if step.error:
            return None
        place = f"the organization {step.organization} at {backend}" if step.organization else backend
        seen = f"{step.id} is not in {place}, and would be created there."
        is_guarded = step.protected and not was_reviewed
        advice = (
            " With the wrong login, that builds a second copy of a protected stack. Check with "
            "`pulumi whoami --verbose`. If it really is new, pass: --allow new-stack"
        )
        found = [Objection(seen + advice) if is_guarded else warning(seen)]
        if old:
            doubt = (
                f"{step.id} may be deployed under a former name of its project, which can't be checked: {old}"
            )
            found.append(cannot_check(doubt, is_guarded))
        return found


def _rename_advice(stack: Stack, old: Listed) -> str:
    new = f"{old.organization}/{stack.project.name}/{stack.name}"
    folder = os.path.relpath(stack.project.directory)
    rename = shlex.join(["pulumi", "stack", "rename", new, "--cwd", folder, "--stack", old.name])
    return (
        f"{stack.id} is deployed as {old.name}, but its project is now called {stack.project.name}, so "
        "everything would be created a second time. To make that copy, pass --allow new-stack. To keep "
        f"the stack, put the new name in its config keys and in references to it, and run: {rename}"
    )


def _under_former_name(estate: Estate, git: Git, stack: Stack) -> Listed | None:
    """Find a stack of the same name that has resources, under a name that its project file once had.

    Raise if none is found in a shallow clone, which doesn't have every former name.
    """
    if resolve(git, "HEAD") is None:
        return None
    # Git takes a project file that was copied from another for that one's heir.
    in_use = {project.name for project in estate.projects.values()}
    had = project_names(lines_ever_added(git, estate.relative(stack.project.file)))
    for name in dict.fromkeys(each for each in had if each not in in_use):
        for row in read_listing(stack, name).get((name, stack.name), ()):
            if row.resource_count and stack.organization in (None, row.organization):
                return row
    if is_shallow(git):
        raise PipelineError(f"this clone is shallow. {DEEPEN}")
    return None
