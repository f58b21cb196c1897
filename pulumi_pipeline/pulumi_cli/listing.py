"""Lists a backend's stacks. On a self-managed one, Pulumi downloads every state that it lists."""

from collections import defaultdict
from datetime import datetime

import msgspec
from msgspec import Struct

from pulumi_pipeline.model.errors import StepFailed
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.cli import NoSuchStack, ask, check_backend_has


class Listed(Struct, frozen=True, rename="camel"):
    """One row of `pulumi stack ls`. Its name has all three parts, except in the legacy layout."""

    name: str
    last_update: datetime | None = None
    resource_count: int | None = None
    update_in_progress: bool = False

    @property
    def has_project(self) -> bool:
        return "/" in self.name

    @property
    def organization(self) -> str:
        return self.name.partition("/")[0]


# By project and stack name. On Pulumi Cloud, several organizations may each have a row.
Listing = dict[tuple[str, str], list[Listed]]


def read_listing(stack: Stack, project: str | None = None) -> Listing:
    """List the stacks in this stack's backend: all of them, or one project's.

    A row of the legacy layout names no project, and is filed under this stack's.
    """
    which = f"--project={project}" if project else "--all"
    try:
        check_backend_has(stack)
        answer = ask(stack, "stack", "ls", which, "--json", "--fully-qualify-stack-names")
        rows = msgspec.json.decode(answer, type=list[Listed] | None)
    except NoSuchStack:
        return {}
    except msgspec.MsgspecError as error:
        raise StepFailed(f"The list of stacks isn't in a form that we know: {error}") from None
    found = defaultdict(list)
    for row in rows or ():
        parts = row.name.split("/")
        found[parts[-2] if row.has_project else stack.project.name, parts[-1]].append(row)
    return dict(found)
