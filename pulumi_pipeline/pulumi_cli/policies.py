"""Tells whether an organization in Pulumi Cloud has policies for a stack that is still to be created."""

from functools import partial

import msgspec
from msgspec import Struct

from pulumi_pipeline.model.errors import PipelineError, attempt
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.backend import is_cloud
from pulumi_pipeline.pulumi_cli.cli import ask
from pulumi_pipeline.pulumi_cli.names import asked_once, organization_of


class _Group(Struct, rename="camel"):
    default: bool = False
    num_policy_packs: int = 0


def awaits_new_stacks(stack: Stack) -> bool:
    """Tell whether the organization has policies that will apply to this stack once it is created.

    A new stack joins the default policy group. If the groups can't be read, the answer is yes.
    """
    if not is_cloud(stack):
        return False
    organization = organization_of(stack) or ""
    read = partial(_read_groups, organization)
    answer = attempt(lambda: asked_once(f"policy groups of {organization}", stack, read))
    return isinstance(answer, PipelineError) or any(each.default and each.num_policy_packs for each in answer)


def _read_groups(organization: str, stack: Stack) -> list[_Group]:
    answer = ask(stack, "policy", "group", "ls", organization, "--json")
    try:
        return msgspec.json.decode(answer, type=list[_Group])
    except msgspec.MsgspecError as error:
        raise PipelineError(f"The policy groups aren't in a form that we know: {error}") from None
