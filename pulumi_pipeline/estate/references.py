"""Resolves the name in a StackReference to a step."""

from collections import defaultdict

from pulumi_pipeline.estate.estate import Estate
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.stacks.backend import backend_identity


class References:
    def __init__(self, estate: Estate) -> None:
        self._by_name: dict[tuple[str, str], list[Stack]] = defaultdict(list)
        for stack in estate.stacks.values():
            self._by_name[stack.project.name, stack.name].append(stack)

    def resolve(self, consumer: Stack, name: str) -> str | None:
        """The one step that `name` can mean; None for a stack elsewhere, or a name that steps share."""
        found = self.candidates(consumer, name)
        return found[0].id if len(found) == 1 else None

    def candidates(self, consumer: Stack, name: str) -> list[Stack]:
        """Pulumi reads `stack`, `organization/stack` and `organization/project/stack`, in one backend."""
        *qualifiers, stack = name.split("/")
        if len(qualifiers) > 2:
            return []
        organization = qualifiers[0] if qualifiers else None
        project = qualifiers[1] if len(qualifiers) == 2 else consumer.project.name
        found = [
            candidate
            for candidate in self._by_name.get((project, stack), ())
            if (not organization or candidate.organization in (None, organization))
            and _may_share_backend(consumer, candidate)
        ]
        return [stack for stack in found if organization and stack.organization == organization] or found

    def twins(self, stack: Stack) -> list[str]:
        """Other steps that are this very stack to Pulumi, so that each would delete the other's resources."""
        return [
            other.id
            for other in self._by_name[stack.project.name, stack.name]
            if other.id != stack.id
            and other.organization == stack.organization
            and backend_identity(other) == backend_identity(stack)
        ]


def _may_share_backend(one: Stack, other: Stack) -> bool:
    if one.project.backend_url == other.project.backend_url is None and one.env == other.env:
        return True
    backends = backend_identity(one), backend_identity(other)
    return backends[0] == backends[1] or not all(backends)
