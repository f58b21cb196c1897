"""Resolves the name in a StackReference to a step."""

from pulumi_pipeline.model.errors import attempt
from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.backend import backend_identity, is_cloud, is_legacy, may_be_legacy
from pulumi_pipeline.pulumi_cli.names import known_organization, organization_of
from pulumi_pipeline.workspace.discovery.estate import Estate

# Stands for the organization of the stack that reads, where no file gives it.
OWN_ORGANIZATION = "{organization}"


class References:
    def __init__(self, estate: Estate) -> None:
        self._by_name = grouped(((stack.project.name, stack.name), stack) for stack in estate.stacks.values())
        self._in_any_project = grouped((stack.name, stack) for stack in estate.stacks.values())

    def resolve(self, consumer: Stack, name: str) -> str | None:
        """Return the one step that `name` means.

        Return None for a stack elsewhere, or a name that steps share.
        """
        found = self.candidates(consumer, name)
        return found[0].id if len(found) == 1 else None

    def candidates(self, consumer: Stack, name: str) -> list[Stack]:
        """List the stacks that a name may mean.

        It is `organization/project/stack`; except on Pulumi Cloud, it may also be `stack` or
        `organization/stack`.
        """
        *qualifiers, stack = name.split("/")
        if len(qualifiers) > 2 or (len(qualifiers) < 2 and is_cloud(consumer)):
            return []
        organization = qualifiers[0] if qualifiers else None
        project = qualifiers[1] if len(qualifiers) == 2 else consumer.project.name
        named = self._by_name.get((project, stack), [])
        if not (named or qualifiers) and may_be_legacy(consumer):
            named = self._in_any_project.get(stack, [])
        if organization == OWN_ORGANIZATION:
            organization = known_organization(consumer)
        found = [
            candidate
            for candidate in named
            if (not organization or known_organization(candidate) in (None, organization))
            and _may_share_backend(consumer, candidate)
        ]
        return [stack for stack in found if organization and stack.organization == organization] or found

    def twins(self, stack: Stack) -> list[str]:
        """Find the other steps that Pulumi takes for this same stack.

        Each would delete the other's resources.
        """
        legacy = is_legacy(stack)
        alike = self._in_any_project[stack.name] if legacy else self._by_name[stack.project.name, stack.name]
        return [
            other.id
            for other in alike
            if other.id != stack.id
            and backend_identity(other) == backend_identity(stack)
            and _share_organization(stack, other)
        ]


def _share_organization(one: Stack, other: Stack) -> bool:
    """Say whether two stacks are in one organization. Where `settings` names none, the backend is asked."""
    if one.organization == other.organization:
        return True
    return attempt(lambda: organization_of(one)) == attempt(lambda: organization_of(other))


def _may_share_backend(one: Stack, other: Stack) -> bool:
    if one.project.backend_url == other.project.backend_url is None and one.env == other.env:
        return True
    backends = backend_identity(one), backend_identity(other)
    return backends[0] == backends[1] or not all(backends)
