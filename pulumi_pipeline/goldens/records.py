"""What a program registered."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, TypeAlias

from pulumi_pipeline.goldens.urns import AliasSpec, Urn

Kind: TypeAlias = Literal["managed", "component", "remote", "provider", "read"]


@dataclass(frozen=True, kw_only=True)
class Resource:
    """One resource, with the options that it has once inheritance and transforms are applied."""

    urn: str
    kind: Kind = "managed"
    parent: str | None = None
    """None directly under the stack."""
    provider: str | None = None
    """The URN of an explicit provider."""
    providers: tuple[str, ...] = ()
    """The URNs of those that a packaged component hands to its children."""
    aliases: tuple[str, ...] = ()
    """Each URN that it may have had, those inherited from parents included."""
    own_aliases: tuple[str | AliasSpec, ...] | None = field(default=None, compare=False, repr=False)
    """As the program gave them. No file holds these."""
    protect: bool = False
    retain_on_delete: bool = False
    delete_before_replace: bool = False
    ignore_changes: tuple[str, ...] = ()
    replacement_trigger: Any = None
    import_id: str | None = None
    read_id: str | None = None
    """What a `read` resource reads: an id, or a stack's name."""
    inputs: Mapping[str, Any] | None = None
    """With secrets masked. Always set in a `Recording` that comes from a run."""

    @property
    def type(self) -> str:
        return Urn.parse(self.urn).type

    @property
    def name(self) -> str:
        return Urn.parse(self.urn).name


@dataclass(frozen=True, kw_only=True)
class Recording:
    """One stack's resources, sorted by URN, and its outputs with secrets masked."""

    project: str
    stack: str
    resources: tuple[Resource, ...] = ()
    outputs: Mapping[str, Any] = field(default_factory=dict)
