"""Works out what `init` proposes: stacks that only the backend has, sample files, and organizations."""

import re
from functools import partial
from statistics import mode

from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.ids import literal_pattern, matches_any
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.backend import is_cloud
from pulumi_pipeline.pulumi_cli.names import organization_of, organizations_having
from pulumi_pipeline.pulumi_cli.state.inventory import Inventory
from pulumi_pipeline.workspace.config.keys import CONFIG_FILE
from pulumi_pipeline.workspace.discovery.backend_stacks import BackendStacks
from pulumi_pipeline.workspace.discovery.estate import Estate

_SAMPLE = re.compile(r"(^|[._-])(example|sample|template)s?($|[._-])", re.IGNORECASE)
# Where the backend can't be asked. A stack such as `email-templates` may be live.
_SURELY_SAMPLE = re.compile(r"(^|\.)(example|sample|template)($|\.)", re.IGNORECASE)


class Proposal(Struct, frozen=True):
    stacks: list[Stack]
    exclude: list[str]
    remarks: list[str]
    # By step pattern, for stacks in Pulumi Cloud whose `settings` name none.
    organizations: dict[str, str] = {}

    def applied_to(self, estate: Estate) -> Estate:
        kept = {step: stack for step, stack in estate.stacks.items() if not matches_any(self.exclude, step)}
        return replace(estate, stacks=kept).with_stacks(self.stacks)


def propose_stacks(estate: Estate) -> Proposal:
    inventory = Inventory()
    projects = [estate.projects[scope] for scope in estate.scopes_in_use()]
    found = BackendStacks(estate, inventory).of_projects(projects)
    named_like_samples = [
        stack for stack in estate.stacks.values() if stack.needs_file and _SAMPLE.search(stack.name)
    ]
    inventory.load(named_like_samples)
    samples = [
        stack
        for stack in named_like_samples
        if (not summary.exists if (summary := inventory.known(stack)) else _SURELY_SAMPLE.search(stack.name))
    ]
    exclude = [literal_pattern(stack.id) for stack in samples]
    stacks = [stack for stack in (*estate.stacks.values(), *found.stacks) if stack not in samples]
    with_steps = {stack.scope for stack in stacks}
    without = [project.scope for project in projects if project.scope not in with_steps]
    remarks = [
        f"The stacks in {backend} can't be listed, so any that has no file is missing: {error}"
        if backend
        else "Pulumi isn't logged in, so any stack that has no file is missing. Log in, and run init again."
        for backend, error in found.unlisted.items()
    ]
    if without:
        remarks.append(
            f"No stack was found for {some(without)}. Name those that have no file in {CONFIG_FILE}, "
            'like `stacks: {"<scope>": [dev]}`.'
        )
    return Proposal(found.stacks, exclude, remarks, _organizations(stacks, remarks))


def _organizations(stacks: list[Stack], remarks: list[str]) -> dict[str, str]:
    """Return the Pulumi Cloud organization by step pattern. A new stack gets the most common one."""
    without_organization = [stack for stack in stacks if is_cloud(stack) and not stack.organization]
    placed: dict[str, str] = {}
    new, unclear = [], []
    for stack in without_organization:
        having = attempt(partial(organizations_having, stack))
        if isinstance(having, PipelineError) or len(having) > 1:
            unclear.append(stack.id)
        elif having:
            placed[stack.id] = having[0]
        else:
            new.append(stack)
    if unclear:
        remarks.append(f"The organization of {some(unclear)} can't be told. Name it under `settings`.")
    if not (placed or new):
        return {}
    usual = attempt(lambda: mode(placed.values()) if placed else organization_of(new[0]))
    if not isinstance(usual, str):
        return {}
    placed |= {stack.id: usual for stack in new}
    if len(placed) < len(stacks):
        return {literal_pattern(step): placed[step] for step in sorted(placed)}
    others = sorted(step for step in placed if placed[step] != usual)
    return {"*/*": usual} | {literal_pattern(step): placed[step] for step in others}
