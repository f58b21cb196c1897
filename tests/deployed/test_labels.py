"""Which texts stand for an object, and when two records are one object."""

import base64
import json

import pytest
from msgspec import Raw

from pulumi_pipeline.deployed.identity import CloudObject, same_object
from pulumi_pipeline.deployed.labels import first_found, labels_of, searchable
from pulumi_pipeline.pulumi_cli.state.digest_sets import digest_set, id_words, may_contain
from pulumi_pipeline.pulumi_cli.state.export import Resource

ACCOUNT = "".join(("1234", "5678", "9012"))
ARN = f"arn:aws:sqs:us-east-1:{ACCOUNT}:orders"
SUBNET = "subnet-0a1b2c3d"


def record(kind, id, inputs, outputs):
    raw = [Raw(json.dumps(each).encode()) for each in (inputs, inputs | outputs)]
    return Resource(urn="urn", type=kind, id=id, custom=True, inputs=raw[0], outputs=raw[1])


def test_only_an_objects_own_ids_and_addresses_are_its_labels():
    shared = {"ownerId": ACCOUNT, "availabilityZone": "us-east-1a", "vpcId": "vpc-9f8e7d6c"}
    subnet = labels_of(record("aws:ec2/subnet:Subnet", SUBNET, {"cidrBlock": "10.0.1.0/24"}, shared))
    queue = labels_of(record("aws:sqs/queue:Queue", "orders", {"name": "orders"}, {"arn": ARN}))

    assert (subnet.unique, subnet.common) == ({SUBNET}, set())
    assert (queue.unique, queue.common) == ({ARN}, {"orders"})


@pytest.mark.parametrize(
    ("value", "is_found"),
    [
        ({"ids": [SUBNET]}, True),
        (f'{{"Resource": "x/{SUBNET}"}}', True),
        (base64.b64encode(f"#!/bin/sh\nattach {SUBNET}\n".encode()).decode(), True),
        ({SUBNET: "as a key"}, True),
        (f"{SUBNET}4", False),
    ],
)
def test_a_label_is_found_as_a_whole_word(value, is_found):
    assert bool(first_found([SUBNET], searchable(value))) == is_found


@pytest.mark.parametrize(
    ("label", "text", "is_found"),
    [
        (ARN, f"{ARN}-v2", False),
        (ARN, f"{ARN}_dead", False),
        (ARN, f"queue={ARN},", True),
        ("orders", "new-orders", False),
        ("orders", "orders.example.com", True),
        (SUBNET, f"logs-{SUBNET}-east", True),
    ],
)
def test_a_longer_name_is_another_name_but_a_generated_id_is_found_in_one(label, text, is_found):
    assert bool(first_found([label], [text])) == is_found


@pytest.mark.parametrize(
    ("kind", "key", "id", "is_unique"),
    [
        ("aws:s3/bucketV2:BucketV2", "bucket", "assets-1a2b3c4", True),
        ("aws:s3/bucketPolicy:BucketPolicy", "bucket", "assets-1a2b3c4", False),
        ("aws:ec2/vpcAttribute:VpcAttribute", "vpcId", "vpc-9f8e7d6c", False),
        ("aws:rds/instance:Instance", "identifier", "backup20240101", False),
    ],
)
def test_an_id_that_was_given_is_unique_only_as_its_own_generated_name(kind, key, id, is_unique):
    assert (id in labels_of(record(kind, id, {key: id}, {})).unique) == is_unique


def test_an_ingress_may_share_its_address():
    host = "a1b2c3d4e5.elb.example.com"
    status = {"status": {"loadBalancer": {"ingress": [{"hostname": host}]}}}
    ingress = labels_of(record("kubernetes:networking.k8s.io/v1:Ingress", "web/shop", {}, status))
    service = labels_of(record("kubernetes:core/v1:Service", "web/shop", {}, status))

    assert (host in ingress.common, host in service.unique) == (True, True)


@pytest.mark.parametrize(
    ("id", "one", "other", "is_same"),
    [
        ("web", {"arn": f"{ARN}:3"}, {"arn": f"{ARN}:4"}, False),
        ("web", {"arn": f"{ARN}:3"}, {"arn": f"{ARN}:3"}, True),
        ("web", {"bucket": "one"}, {"bucket": "other"}, False),
        ("web", {"function": "orders"}, {"function": ARN}, True),
        # A generated id is one object, wherever it has been attached.
        (SUBNET, {"instance": "one"}, {"instance": "other"}, True),
    ],
)
def test_revisions_and_containers_part_records_with_one_id(id, one, other, is_same):
    first, second = (
        CloudObject("x:index:Thing", id, {"name": "web", **each}, arn=each.get("arn", ""))
        for each in (one, other)
    )

    assert bool(same_object(first, second)) == is_same


def test_a_summary_finds_an_id_after_an_escape_in_json():
    words = digest_set(id_words(json.dumps({"script": "start\n0a1b2c3d"})))

    assert (may_contain(words, "0a1b2c3d"), may_contain(words, "0a1b2c3e")) == (True, False)


@pytest.mark.parametrize(
    ("id", "one", "other", "is_same"),
    [
        ("ci", {"account": "a"}, {"account": "a"}, True),
        ("ci", {"account": "a"}, {"account": "b"}, False),
        ("ci", {"account": "a", "region": "x"}, {"account": "a", "region": "y"}, False),
        ("ci", {}, {}, True),
        # A provider may give all its objects one id.
        ("1", {}, {}, False),
    ],
)
def test_two_records_are_one_object_only_in_one_place(id, one, other, is_same):
    first, second = (CloudObject("x:index:Role", id, {"name": "ci"}, place=each) for each in (one, other))

    assert bool(same_object(first, second)) == is_same
