"""Which of a program's aliases count against a given state."""

from collections.abc import Container, Sequence

from pulumi_pipeline.goldens.records import Resource
from pulumi_pipeline.goldens.urns import AliasSpec, Urn, former_urns


def claims(resources: Sequence[Resource], deployed: Container[str]) -> dict[str, list[str]]:
    """For each resource, its former URNs that are deployed, in the order in which Pulumi tries them.

    A parent hands down only the alias that it was itself found under. Once its rename is deployed, the
    alias that it still has covers no child.
    """
    by_urn = {resource.urn: resource for resource in resources}
    found: dict[str, list[str]] = {}

    def claims_of(resource: Resource) -> list[str]:
        if resource.urn not in found:
            found[resource.urn] = []  # Two resources may each name the other as a former parent.
            found[resource.urn] = [urn for urn in tried(resource) if urn in deployed]
        return found[resource.urn]

    def tried(resource: Resource) -> Sequence[str]:
        own = resource.own_aliases
        if own is None:
            return resource.aliases
        parents = (resource.parent, *(alias.parent for alias in own if isinstance(alias, AliasSpec)))
        renamed = {
            urn: claims_of(by_urn[urn])[:1] for urn in parents if urn in by_urn and urn not in deployed
        }
        return former_urns(Urn.parse(resource.urn), resource.parent, own, renamed)

    return {resource.urn: claims_of(resource) for resource in resources}
