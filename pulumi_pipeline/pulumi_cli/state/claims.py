"""Lists the cloud objects that a state manages, each with as much as the state says of where it is."""

import hashlib
import json
import re
import zlib
from array import array
from collections import Counter
from collections.abc import Mapping
from typing import Any

import msgspec
from msgspec import Raw, Struct

from pulumi_pipeline.model.grouping import grouped
from pulumi_pipeline.pulumi_cli.event_types import is_provider
from pulumi_pipeline.pulumi_cli.state.export import Deployment, Resource

# Providers themselves; packages whose ids name nothing outside the state; and patches, made to overlap.
NO_OBJECT = re.compile(r"(pulumi|random|tls|command|null|time|std):|kubernetes:.*Patch$")
_GLOBAL_TYPE = re.compile(r"aws(-native)?:(iam|route53|cloudfront|organizations)[/:]")
_GLOBAL_ID = re.compile(r"arn:|/subscriptions/|projects/|https?://")
_ARN = re.compile(r"arn:[^:]*:[^:]*:(?P<region>[^:]*):(?P<account>[^:]*):")
_ROLE_ACCOUNT = re.compile(r"arn:[^:]*:iam::(\d{12}):")

# The provider settings that say where it works, by what they say.
_PLACES = {
    "account": ("accountId", "account", "subscriptionId", "project", "owner", "organization"),
    "region": ("region",),
    "server": ("host", "address", "url", "baseUrl", "endpoint"),
}
_SAY_NOTHING = {"version", "pluginDownloadURL", "__internal", "defaultTags", "defaultLabels", "region"}


class Claim(Struct, frozen=True, array_like=True):
    """Says that a state manages one cloud object, and in which account, region or server that is.

    `login` is a digest of the provider's settings. It is empty where `place` has the account.
    """

    type: str
    id: str
    urn: str
    place: tuple[tuple[str, str], ...]
    login: str

    @property
    def key(self) -> int:
        return hash((self.type, self.id))


class Claims:
    """One state's claims, compressed. They are unpacked only if one of their `keys` turns up twice."""

    def __init__(self, claims: list[Claim]) -> None:
        self.keys = array("q", (claim.key for claim in claims))
        self._packed = zlib.compress(msgspec.msgpack.encode(claims), 1)

    def unpack(self) -> list[Claim]:
        return msgspec.msgpack.decode(zlib.decompress(self._packed), type=list[Claim])


class _Marks(Struct, rename="camel"):
    """The outputs by which an object says where it is."""

    arn: Any = None
    region: Any = None
    account: Any = None
    account_id: Any = None
    metadata: Any = None


def claims_in(deployment: Deployment, env: Mapping[str, str]) -> Claims:
    return Claims(list_claims(deployment, env))


def list_claims(deployment: Deployment, env: Mapping[str, str]) -> list[Claim]:
    """Return a claim for each object. A provider may take its login from `env`, the stack's settings."""
    managed = grouped(
        (each.provider, each)
        for each in deployment.resources
        if each.custom and each.id and not each.external and not NO_OBJECT.match(each.type)
    )
    providers = {
        f"{each.urn}::{each.id}": each.inputs for each in deployment.resources if is_provider(each.type)
    }
    claims = []
    for provider, members in managed.items():
        settings = _decode(providers[provider], dict[str, Any]) if provider in providers else None
        claims += _claims_through(settings or {}, env, members)
    return claims


def _claims_through(settings: dict[str, Any], env: Mapping[str, str], members: list[Resource]) -> list[Claim]:
    """Return the claims of the resources of one provider, which has these settings."""
    own_places = [_own_place(each) for each in members]
    usual = _provider_place(settings)
    # The login is seldom in the state, but the ARNs of what it made give its account away.
    accounts = Counter(place["account"] for place in own_places if place.get("account", "").isdecimal())
    if accounts:
        usual["account"] = accounts.most_common(1)[0][0]
    telling = {name: value for name, value in settings.items() if name not in _SAY_NOTHING}
    login = hashlib.sha256(json.dumps([telling, dict(env)], sort_keys=True).encode()).hexdigest()[:16]
    claims = []
    for each, own in zip(members, own_places, strict=True):
        place = usual | own | ({"region": ""} if _GLOBAL_TYPE.match(each.type) else {})
        known = "account" in place
        claims.append(Claim(each.type, each.id, each.urn, tuple(sorted(place.items())), login * (not known)))
    return claims


def _own_place(resource: Resource) -> dict[str, str]:
    marks = _decode(resource.outputs, _Marks) or _Marks()
    if arn := _ARN.match(marks.arn if isinstance(marks.arn, str) else resource.id):
        return arn.groupdict()
    if _GLOBAL_ID.match(resource.id):
        return {"account": "", "region": ""}
    if resource.type.startswith("kubernetes:") and isinstance(marks.metadata, dict):
        # No two clusters give out the same uid, so it stands in for the cluster.
        return _texts({"account": marks.metadata.get("uid")})
    return _texts({"account": marks.account_id or marks.account, "region": marks.region})


def _provider_place(settings: dict[str, Any]) -> dict[str, str]:
    place = _texts(
        {fact: next(filter(None, map(settings.get, names)), None) for fact, names in _PLACES.items()}
    )
    if roles := _ROLE_ACCOUNT.findall(str(settings.get("assumeRoles") or settings.get("assumeRole"))):
        place["account"] = roles[-1]
    return place


def _texts(facts: dict[str, Any]) -> dict[str, str]:
    """Keep the facts that are plain text. A secret is an object in the state, and so is dropped."""
    return {name: value for name, value in facts.items() if value and isinstance(value, str)}


def _decode(raw: Raw, kind: Any) -> Any:
    try:
        return msgspec.json.decode(raw, type=kind)
    except msgspec.MsgspecError:
        return None
