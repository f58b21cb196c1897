"""Says whether two resources, deployed or planned, are one object in the cloud.

Two records are compared by id and place. No provider says which inputs name an object, so a planned resource
is compared by what its inputs are called, and by which of them the record's id is made of.
"""

import re
from collections.abc import Iterator
from typing import Any

from msgspec import Struct

from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.plan import Plan, PlannedResource
from pulumi_pipeline.model.values import Values, has_unknown, reveal, unmask
from pulumi_pipeline.pulumi_cli.event_types import is_provider, local_name, name_in
from pulumi_pipeline.pulumi_cli.operations.recording import Recording
from pulumi_pipeline.pulumi_cli.state.claims import NO_OBJECT, list_claims
from pulumi_pipeline.pulumi_cli.state.digest_sets import id_words
from pulumi_pipeline.pulumi_cli.state.export import Deployment, properties

# Inputs that say what an object is in. Two objects in different ones may share a name.
_CONTAINER = re.compile(
    r"(metadata\.)?namespace|resourceGroupName|project|region|zoneId|managedZone|vpcId|cluster(Name|Id)?"
    r"|(restApi|api|userPool|dataset|keyVault|server)Id|instance|database|repository|parent"
    r"|bucket|function|logGroupName|resourceId|scalableDimension"
)
_REVISION = re.compile(r":\d+$")
# The same containers, among a provider's settings.
_PROVIDER_PLACES = (
    *("kubeconfig", "context", "cluster", "namespace", "host"),
    *("project", "subscriptionId", "region"),
)


class CloudObject(Struct, frozen=True):
    """An object that a stack's state records, or that its plan would make. The latter has no `id`."""

    type: str
    id: str | None
    inputs: Values = {}
    provider: Values = {}
    # As much as the state says of its account and region, and otherwise a digest of its provider's settings.
    place: dict[str, str] = {}
    login: str = ""
    step: str = ""
    urn: str = ""
    is_old_copy: bool = False
    arn: str = ""

    @property
    def name(self) -> str:
        return name_in(self.urn)


def same_object(one: CloudObject, record: CloudObject, *, name_is_enough: bool = False) -> str | None:
    """Return what shows that `one` is the recorded object: "id", or the path of an input. Otherwise None.

    Many names are only labels, so a name counts only if the id has it too, or with `name_is_enough`.
    """
    if one.type != record.type or NO_OBJECT.match(one.type) or not record.id:
        return None
    if one.id:
        is_same = one.id == record.id and _share_place(one, record) and not _only_share_id(one, record)
        return "id" if is_same else None
    if any(_differ(one.provider.get(name), record.provider.get(name)) for name in _PROVIDER_PLACES):
        return None
    ours, theirs, names = input_texts(one.inputs), input_texts(record.inputs), list(name_paths(one.type))
    in_id = [path for path, value in theirs.items() if _part(value).search(record.id)]
    named = [path for path in names if path in ours and path in theirs]
    if any(ours.get(path, theirs[path]) != theirs[path] for path in filter(_CONTAINER.fullmatch, theirs)):
        return None
    for path in (*names, *ours):
        if ours.get(path) == record.id and (path in names or theirs.get(path) == record.id):
            return path
    if any(ours.get(path, theirs[path]) != theirs[path] for path in (*named, *in_id)):
        return None
    if named and (name_is_enough or named[0] in in_id):
        return named[0]
    # The id of an attachment is made of the ids of what it joins.
    rest = record.id
    for value in sorted((theirs[path] for path in in_id if path in ours), key=len, reverse=True):
        rest = _part(value).sub("", rest)
    return in_id[0] if in_id and not re.search("[A-Za-z0-9]", rest) else None


def _share_place(one: CloudObject, other: CloudObject) -> bool:
    if any(other.place.get(fact, value) != value for fact, value in one.place.items()):
        return False
    if "account" in one.place and "account" in other.place:
        return True
    # Some providers give every object one constant id, which then says nothing.
    assert one.id
    given = input_texts(one.inputs).values()
    is_telling = bool(id_words(one.id)) or any(_part(value).search(one.id) for value in given)
    return is_telling and (one.login == other.login or "" in (one.login, other.login))


def _only_share_id(one: CloudObject, other: CloudObject) -> bool:
    """Tell whether two records with one id are different objects, as two revisions or two buckets' keys are.

    A revision is the number that ends an ARN. An id that a person chose is unique only in its container.
    """
    if one.arn and _REVISION.sub("", one.arn) == _REVISION.sub("", other.arn):
        return one.arn != other.arn
    ours, theirs = input_texts(one.inputs), input_texts(other.inputs)
    is_chosen = any(value == one.id for path, value in ours.items() if not _CONTAINER.fullmatch(path))
    pairs = ((ours[path], theirs[path]) for path in filter(_CONTAINER.fullmatch, ours.keys() & theirs.keys()))
    # One stack may give the container's name, and the other its ARN.
    return is_chosen and any(not (_part(a).search(b) or _part(b).search(a)) for a, b in pairs)


def _part(value: str) -> re.Pattern[str]:
    """Match the value where it is one or more whole parts of an id."""
    return re.compile(rf"(?<![^/:|,_]){re.escape(value)}(?![^/:|,_])")


def recorded_objects(stack: Stack, state: Deployment) -> list[CloudObject]:
    """Return the objects that a state manages, old copies included."""
    claims = {(claim.urn, claim.id): claim for claim in list_claims(state, stack.env)}
    providers = {
        f"{each.urn}::{each.id}": properties(each.inputs)
        for each in state.resources
        if is_provider(each.type)
    }
    return [
        CloudObject(
            each.type,
            each.id,
            properties(each.inputs),
            providers.get(each.provider, {}),
            dict(claim.place),
            claim.login,
            stack.id,
            each.urn,
            each.delete,
            input_texts(properties(each.outputs)).get("arn", ""),
        )
        for each in state.resources
        if (claim := claims.get((each.urn, each.id)))
    ]


def planned_objects(step: str, plan: Plan, recording: Recording | None, *ops: str) -> list[CloudObject]:
    """Return the resources that a plan has one of these operations for, as the program declares them."""

    def inputs(resource: PlannedResource) -> Values:
        # Events mask the secrets, which the relay saw.
        registered = recording.registrations.get(local_name(resource.urn)) if recording else None
        return dict(unmask(dict(resource.inputs), registered.inputs)) if registered else resource.inputs

    providers = {each.name: inputs(each) for each in plan.all_resources if is_provider(each.type)}
    return [
        CloudObject(
            each.type,
            None,
            inputs(each),
            providers.get(each.options.get("provider", ""), {}),
            step=step,
            urn=each.urn,
        )
        for each in plan.all_resources
        if each.op in ops
    ]


def name_paths(kind: str) -> Iterator[str]:
    """Yield the inputs that may name an object of a type, such as `name` or `clusterName` for a Cluster."""
    yield from ("name", "metadata.name", "identifier")
    for noun in nouns_of(kind):
        yield from (f"{noun}Name", f"{noun}Identifier")


def nouns_of(kind: str) -> list[str]:
    """Return what a type's inputs may call its object, such as `logGroup` and `group` for a LogGroup."""
    words = re.findall("[A-Z][a-z0-9]*", re.sub(r"V\d$", "", kind.rpartition(":")[2]))
    return [words[start].lower() + "".join(words[start + 1 :]) for start in range(len(words))]


def input_texts(inputs: Values) -> dict[str, str]:
    """Return the inputs that are texts, by path, with those under `metadata`."""
    flat = reveal(dict(inputs))
    if isinstance(flat.get("metadata"), dict):
        flat |= {f"metadata.{name}": value for name, value in flat["metadata"].items()}
    return {path: value for path, value in flat.items() if value and isinstance(value, str)}


def _differ(ours: Any, theirs: Any) -> bool:
    """Compare a provider's setting. One that isn't known yet comes from something still to be made."""
    if ours is None or theirs is None:
        return False
    return has_unknown(ours) or (
        None not in (reveal(ours), reveal(theirs)) and reveal(ours) != reveal(theirs)
    )
