"""`--target` takes a resource's name or `type::name`, as a plan prints them, and Pulumi takes a URN."""

import re
from collections.abc import Collection

from pulumi_pipeline.model.errors import StepFailed, did_you_mean
from pulumi_pipeline.model.wording import some
from pulumi_pipeline.pulumi_cli.event_types import local_name, name_in, short_name


def is_urn(target: str) -> bool:
    """Tell whether a target is a URN or a glob for URNs. A name may have a star too, as in DNS."""
    return target.startswith(("urn:", "*:")) or "**" in target


def is_targeted(targets: Collection[str], urn: str) -> bool:
    """Tell whether an operation with these URNs or globs as its targets may touch the resource."""
    patterns = (re.escape(each).replace(r"\*\*", ".*").replace(r"\*", "[^:]*") for each in targets)
    return not targets or any(re.fullmatch(pattern, urn) for pattern in patterns)


def urn_of(target: str, urns: Collection[str], step: str) -> str:
    """Return the one URN among these that a target names. Raise if there is none, or several."""
    if is_urn(target):
        return target
    # A whole type and name wins over the same type under a parent, which is written with the parent's.
    found = [urn for urn in urns if target == local_name(urn)] or [
        urn for urn in urns if target in (name_in(urn), short_name(urn))
    ]
    if not found:
        names = {spelling(urn) for urn in urns for spelling in (name_in, short_name)}
        raise StepFailed(
            f"--target {target} is no resource of {step}.",
            did_you_mean(target, names) or "Give a name or type::name, as the plan prints them, or a URN.",
        )
    if len(found) > 1:
        spelling = short_name if len(set(map(short_name, found))) == len(found) else local_name
        raise StepFailed(
            f"--target {target} could be any of {len(found)} resources of {step}.",
            f"Give one of: {some(sorted(map(spelling, found)), 20)}",
        )
    return found[0]
