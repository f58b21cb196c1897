"""URNs and aliases, worked out as Pulumi's engine does. The SDK's own mocks cut a parent's chain short."""

from collections.abc import Iterable, Mapping, Sequence
from typing import NamedTuple

ROOT_TYPE = "pulumi:pulumi:Stack"

_PREFIX = "urn:pulumi:"


class Urn(NamedTuple):
    stack: str
    project: str
    chain: str
    """The types of its ancestors and its own, joined by `$`."""
    name: str

    @classmethod
    def parse(cls, text: str) -> "Urn":
        if not is_urn(text):
            raise ValueError(f"{text!r} is not a URN")
        return cls(*text.removeprefix(_PREFIX).split("::", 3))

    @property
    def type(self) -> str:
        return self.chain.rpartition("$")[2]

    def child(self, type_: str, name: str) -> "Urn":
        return self._replace(chain=type_ if self.chain == ROOT_TYPE else f"{self.chain}${type_}", name=name)

    def __str__(self) -> str:
        return _PREFIX + "::".join(self)


class AliasSpec(NamedTuple):
    """A `pulumi.Alias`. An empty field means the resource's present value."""

    name: str = ""
    type: str = ""
    stack: str = ""
    project: str = ""
    parent: str = ""
    no_parent: bool = False


def is_urn(text: str) -> bool:
    return text.startswith(_PREFIX) and text.count("::") >= 3


def former_urns(
    urn: Urn, parent: str | None, aliases: Iterable[str | AliasSpec], known: Mapping[str, Sequence[str]]
) -> tuple[str, ...]:
    """List the URNs under which the engine would look for a resource, in order.

    `known` holds the former URNs of the other resources.
    """
    own = [former for alias in aliases for former in _collapse(urn, parent, alias, known)]
    found = list(own)
    if parent:
        parent_name = Urn.parse(parent).name
        for former_parent in map(Urn.parse, known.get(parent, ())):
            for child in (urn, *own):
                # A child named after its parent is taken to have been named after the former parent.
                name = child.name
                if name.startswith(parent_name):
                    name = former_parent.name + name.removeprefix(parent_name)
                found.append(urn._replace(chain=former_parent.chain).child(child.type, name))
    return tuple(str(former) for former in dict.fromkeys(found) if former != urn)


def _collapse(
    urn: Urn, parent: str | None, alias: str | AliasSpec, known: Mapping[str, Sequence[str]]
) -> list[Urn]:
    if isinstance(alias, str):
        return [Urn.parse(alias)]
    root = Urn(alias.stack or urn.stack, alias.project or urn.project, ROOT_TYPE, "")
    if alias.parent:
        parents = [Urn.parse(text) for text in (*known.get(alias.parent, ()), alias.parent)]
    else:
        parents = [Urn.parse(parent) if parent and not alias.no_parent else root]
    return [
        (root if former.chain == ROOT_TYPE else former).child(alias.type or urn.type, alias.name or urn.name)
        for former in parents
    ]
