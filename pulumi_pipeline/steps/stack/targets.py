"""`--target` takes a resource's name or `type::name`, as a plan prints them, and Pulumi takes a URN."""

from collections.abc import Collection

from pulumi_pipeline.model.errors import StepFailed, did_you_mean
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.stacks.event_types import name_in


def is_urn(target: str) -> bool:
    """Or one of Pulumi's globs for URNs. A name may hold a star too, as a DNS record's does."""
    return target.startswith(("urn:", "*:")) or "**" in target


def urn_of(target: str, urns: Collection[str], step: str) -> str:
    if is_urn(target):
        return target
    # A whole type and name wins over the same type under a parent, which is written with the parent's.
    found = [urn for urn in urns if target == _with_parents(urn)] or [
        urn for urn in urns if target in (name_in(urn), _with_type(urn))
    ]
    if not found:
        names = {spelling(urn) for urn in urns for spelling in (name_in, _with_type)}
        raise StepFailed(
            f"--target {target} is no resource of {step}.",
            did_you_mean(target, names) or "Give a name or type::name, as the plan prints them, or a URN.",
        )
    if len(found) > 1:
        spelling = _with_type if len(set(map(_with_type, found))) == len(found) else _with_parents
        raise StepFailed(
            f"--target {target} could be any of {len(found)} resources of {step}.",
            f"Give one of: {some(sorted(map(spelling, found)), 20)}",
        )
    return found[0]


def _with_parents(urn: str) -> str:
    return urn.split("::", 2)[-1]


def _with_type(urn: str) -> str:
    return f"{_with_parents(urn).partition('::')[0].rpartition('$')[2]}::{name_in(urn)}"
