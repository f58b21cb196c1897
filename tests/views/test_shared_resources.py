"""Which resources are one real object, on plain states."""

import json
import tracemalloc

import msgspec
import pytest

from pulumi_pipeline.pulumi_cli.state.claims import claims_in
from pulumi_pipeline.pulumi_cli.state.export import Deployment
from pulumi_pipeline.views.doctor.shared_resources import overlaps

QUEUE = "aws:sqs/queue:Queue"
ONE, OTHER = "1" * 12, "2" * 12
SEALED = {"4dabf18193072939515e22adb298388d": "1b47061264138c4ac30d75fd1eb44270"}


def resource(name="main", kind=QUEUE, identity="jobs", **fields):
    urn = f"urn:pulumi:dev::app::{kind}::{name}"
    return {"urn": urn, "type": kind, "id": identity, "custom": True, "provider": "urn:p::1", **fields}


def state(*resources, env=None, **settings):
    provider = {"urn": "urn:p", "id": "1", "type": "pulumi:providers:aws", "custom": True, "inputs": settings}
    text = json.dumps({"resources": [provider, *(resources or [resource()])]})
    return claims_in(msgspec.json.decode(text, type=Deployment), env or {})


def with_arn(account, region="eu-west-1", **fields):
    return resource(outputs={"arn": f"arn:aws:sqs:{region}:{account}:jobs"}, **fields)


def in_cluster(uid):
    return resource(kind="kubernetes:core/v1:Namespace", outputs={"metadata": {"uid": uid}})


def verdict(*states):
    found = [each.certain for each in overlaps({f"step/{n}": each for n, each in enumerate(states)})]
    return {(): "apart", (True,): "shared", (False,): "can't tell"}[tuple(found)]


def role(account):
    return json.dumps({"roleArn": f"arn:aws:iam::{account}:role/deploy"})


ROLE = resource(kind="aws:iam/rolePolicy:RolePolicy")
BUCKET = with_arn("", "", kind="aws:s3/bucket:Bucket")
PASSWORD = resource(kind="random:index/randomPassword:RandomPassword", identity="none")

CASES = {
    "two stacks": ("shared", state(), state()),
    "one stack": ("shared", state(resource("a"), resource("b"))),
    "provider versions": ("shared", state(version="6.0.0"), state(version="7.0.0")),
    "two logins to one account": ("shared", state(with_arn(ONE), profile="a"), state(with_arn(ONE))),
    "a global type": ("shared", state(ROLE, region="eu-west-1"), state(ROLE, region="us-east-1")),
    "a global name": ("shared", state(BUCKET, assumeRole=role(ONE)), state(BUCKET, assumeRole=role(OTHER))),
    "one cluster": ("shared", state(in_cluster("u"), context="a"), state(in_cluster("u"), context="b")),
    "only read": ("apart", state(), state(resource(external=True))),
    "components": ("apart", state(resource(custom=False)), state(resource(custom=False))),
    "half replaced": ("apart", state(resource(), resource(delete=True))),
    "no real object": ("apart", state(PASSWORD), state(PASSWORD)),
    "types": ("apart", state(), state(resource(kind="aws:sns/topic:Topic"))),
    "regions": ("apart", state(region="eu-west-1"), state(region="us-east-1")),
    "own region": ("apart", state(resource(outputs={"region": "a"}), region="b"), state(region="b")),
    "accounts": ("apart", state(with_arn(ONE)), state(with_arn(OTHER))),
    "assumed roles": ("apart", state(assumeRole=role(ONE)), state(assumeRole=role(OTHER))),
    "the accounts of siblings": (
        "apart",
        state(resource(), with_arn(ONE, name="b", identity="b")),
        state(resource(), with_arn(OTHER, name="c", identity="c")),
    ),
    "projects": ("apart", state(project="a"), state(project="b")),
    "clusters": ("apart", state(in_cluster("u")), state(in_cluster("v"))),
    "profiles": ("can't tell", state(profile="dev"), state(profile="prod")),
    "logins in env": ("can't tell", state(env={"AWS_PROFILE": "dev"}), state(env={"AWS_PROFILE": "b"})),
    "one region unknown": ("can't tell", state(region="eu-west-1"), state()),
    "secret settings": (
        "can't tell",
        state(host=SEALED | {"ciphertext": "a"}),
        state(host=SEALED | {"ciphertext": "b"}),
    ),
}


@pytest.mark.parametrize("case", CASES)
def test_whether_two_resources_are_one_object(case):
    expected, *states = CASES[case]
    assert verdict(*states) == expected


def test_little_is_kept_of_a_large_state():
    outputs = {"policy": "x" * 500}
    resources = [resource(f"queue-{n}", identity=f"id-{n}", outputs=outputs) for n in range(5_000)]
    tracemalloc.start()
    try:
        large = state(*resources)
        kept, _ = tracemalloc.get_traced_memory()
    finally:
        tracemalloc.stop()

    assert kept < 100 * len(resources)
    assert verdict(large, state(resource(identity="id-4999"))) == "shared"
