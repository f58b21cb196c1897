"""The built-in answers and a user's own, on plain values."""

import json

import pytest

from pulumi_pipeline.goldens import Answers, Resource, golden_tests
from pulumi_pipeline.goldens.answers import plain_data
from pulumi_pipeline.goldens.mocks.aws.identity import ACCOUNT
from pulumi_pipeline.goldens.mocks.aws.lookups import LOOKUPS
from pulumi_pipeline.goldens.mocks.aws.resources import _COMPUTED
from pulumi_pipeline.goldens.mocks.cloud import MockCloud
from pulumi_pipeline.model.errors import PipelineError


def cloud(**answers):
    return MockCloud("app/dev", Answers(**answers), "eu-west-1")


def create(type_, inputs=None, region=None, **answers):
    resource = Resource(urn=f"urn:pulumi:dev::app::{type_}::main", inputs=inputs)
    return cloud(**answers).create(resource, None, region)


@pytest.mark.parametrize(
    ("type_", "inputs", "start"),
    [
        ("aws:s3/bucket:Bucket", {"bucket": "logs"}, "s3:::logs"),
        ("aws:iam/role:Role", {"path": "/ci/"}, f"iam::{ACCOUNT}:role/ci/main"),
        ("aws:kms/key:Key", {}, f"kms:eu-west-1:{ACCOUNT}:key/"),
        ("aws:secretsmanager/secret:Secret", {}, f"secretsmanager:eu-west-1:{ACCOUNT}:secret:main-"),
        ("aws:eks/cluster:Cluster", {"name": "k"}, f"eks:eu-west-1:{ACCOUNT}:cluster/k"),
        ("aws:dynamodb/table:Table", {"region": "us-west-2"}, f"dynamodb:us-west-2:{ACCOUNT}:table/main"),
        ("aws:ec2/vpc:Vpc", {}, f"ec2:eu-west-1:{ACCOUNT}:vpc/vpc-0"),
        ("aws:novel/bigThing:BigThing", {}, f"novel:eu-west-1:{ACCOUNT}:big-thing/main"),
    ],
)
def test_an_arn_has_its_service_s_shape(type_, inputs, start):
    assert create(type_, inputs)["arn"].startswith(f"arn:aws:{start}")


def test_the_partition_follows_the_region():
    assert create("aws:s3/bucket:Bucket", region="cn-north-1")["arn"] == "arn:aws-cn:s3:::main"


def test_every_built_in_answer_needs_no_inputs_and_can_be_sent():
    results = [create(f"aws:{name}") for name in _COMPUTED]
    results += [create(f"random:index:Random{kind}") for kind in ("Id", "Password", "Pet", "Uuid")]
    results += [cloud().look_up(token, {}, None) for token in LOOKUPS]

    assert all(plain_data(result)["id"] for result in results)


def test_looked_up_subnets_span_the_zones():
    ids = cloud().look_up("aws:ec2/getSubnets:getSubnets", {}, None)["ids"]
    zones = cloud().look_up("aws:index/getAvailabilityZones:getAvailabilityZones", {}, None)["names"]

    found = [cloud().look_up("aws:ec2/getSubnet:getSubnet", {"id": each}, None) for each in ids]

    assert [subnet["availabilityZone"] for subnet in found] == zones


def test_a_policy_document_is_worked_out():
    arguments = {
        "sourcePolicyDocuments": [json.dumps({"Statement": [{"Sid": "Read", "Effect": "Deny"}]})],
        "statements": [
            {
                "sid": "Read",
                "actions": ["s3:Get*", "s3:List*"],
                "resources": ["home/&{aws:username}"],
                "principals": [{"type": "Service", "identifiers": ["ec2.amazonaws.com"]}],
                "conditions": [{"test": "Bool", "variable": "aws:SecureTransport", "values": ["true"]}],
            }
        ],
    }

    result = cloud().look_up("aws:iam/getPolicyDocument:getPolicyDocument", arguments, None)

    assert json.loads(result["json"])["Statement"] == [
        {
            "Sid": "Read",
            "Effect": "Allow",
            "Action": ["s3:Get*", "s3:List*"],
            "Resource": "home/${aws:username}",
            "Principal": {"Service": "ec2.amazonaws.com"},
            "Condition": {"Bool": {"aws:SecureTransport": "true"}},
        }
    ]


def test_an_exact_answer_beats_a_glob_and_lies_over_the_built_in_one():
    outputs = create(
        "aws:s3/bucket:Bucket", resources={"*": {"id": "a"}, "aws:s3/bucket:Bucket": {"id": "b"}}
    )

    assert (outputs["id"], outputs["arn"]) == ("b", "arn:aws:s3:::main")


@pytest.mark.parametrize(
    ("answer", "message"),
    [
        (lambda request: request.inputs["absent"], "'x:y:Z' raised KeyError: 'absent'"),
        (lambda request: None, "returned a NoneType"),
        ({"when": object()}, "holds a object"),
    ],
)
def test_a_bad_answer_is_named(answer, message):
    with pytest.raises(PipelineError, match=message):
        create("x:y:Z", resources={"x:y:Z": answer})


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda: Answers(stack_outputs={"vpc_id": "vpc-1"}), "gives a str for 'vpc_id'"),
        (lambda: Answers(config=["size"]), r"config=...\) takes a dict"),
        (lambda: golden_tests(answers={"config": {}}), "`answers` is a dict"),
        (lambda: golden_tests(["app/*"]), "A pattern must be a string"),
    ],
)
def test_an_argument_of_the_wrong_type_is_refused_at_once(call, message):
    with pytest.raises(TypeError, match=message):
        call()
