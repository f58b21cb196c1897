"""Whether a resource that a copy would make is the very object that a base holds.

No provider says which inputs name an object, so this goes by the object's id, and by what inputs are called.
"""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from pulumi_pipeline.model.values import Values, has_unknown, reveal

# Packages whose ids name nothing outside the state.
_NO_OBJECT = re.compile(r"(pulumi|random|tls|command|null|time|std):")
_ID_PARTS = re.compile(r"[/:|,_]")
# Inputs that say what an object is in. Two objects in different ones may share a name.
_CONTAINER = re.compile(
    r"(metadata\.)?namespace|resourceGroupName|project|zoneId|managedZone|vpcId|cluster(Name|Id)?"
    r"|(restApi|api|userPool|dataset|keyVault|server)Id|instance|database|repository|parent"
)
# The same, among an explicit provider's settings.
_PROVIDER_PLACES = ("kubeconfig", "context", "cluster", "namespace", "host", "project", "subscriptionId")


class Held(Struct, frozen=True):
    """An object in a base's state."""

    step: str
    type: str
    id: str
    inputs: Values
    provider: Values


def shared_name(kind: str, inputs: Values, provider: Values, held: Held) -> str | None:
    """The path of the input that gives this resource the held object's name, if one does."""
    if kind != held.type or _NO_OBJECT.match(kind):
        return None
    if any(_differ(provider.get(name), held.provider.get(name)) for name in _PROVIDER_PLACES):
        return None
    ours, theirs, names = _texts(inputs), _texts(held.inputs), list(_name_paths(kind))
    for path in (*names, *ours):
        if ours.get(path) == held.id and (path in names or theirs.get(path) == held.id):
            return path
    id_parts = set(_ID_PARTS.split(held.id))
    in_id = [path for path, value in theirs.items() if value in id_parts or value in held.id.split("/")]
    named = [path for path in names if path in ours and path in theirs]
    identity = [*named, *in_id, *filter(_CONTAINER.fullmatch, theirs)]
    if any(ours.get(path, theirs[path]) != theirs[path] for path in identity):
        return None
    # Such as an attachment, whose id is made of the ids of what it joins.
    is_spelt_out = id_parts <= {ours.get(path) for path in in_id}
    return named[0] if named else in_id[0] if is_spelt_out else None


def _name_paths(kind: str) -> Iterator[str]:
    """`aws:ecs/cluster:Cluster` may have `name` or `clusterName`; `StorageAccount` has `accountName`."""
    yield from ("name", "metadata.name", "identifier")
    words = re.findall("[A-Z][a-z0-9]*", kind.rpartition(":")[2])
    for start in range(len(words)):
        noun = words[start].lower() + "".join(words[start + 1 :])
        yield from (f"{noun}Name", f"{noun}Identifier")


def _texts(inputs: Values) -> dict[str, str]:
    flat = reveal(dict(inputs))
    if isinstance(flat.get("metadata"), dict):
        flat |= {f"metadata.{name}": value for name, value in flat["metadata"].items()}
    return {path: value for path, value in flat.items() if value and isinstance(value, str)}


def _differ(ours: Any, theirs: Any) -> bool:
    """A setting that isn't known yet comes from something that the sandbox is about to make."""
    if ours is None or theirs is None:
        return False
    return has_unknown(ours) or (
        None not in (reveal(ours), reveal(theirs)) and reveal(ours) != reveal(theirs)
    )
