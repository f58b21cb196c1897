"""Names, records, redirects and fixed names, with no Pulumi."""

import pytest

from pulumi_pipeline.deployed.identity import CloudObject, same_object
from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.sandbox import Copy, Record, read_record
from pulumi_pipeline.model.values import UNKNOWN, Secret

RECORD = Record(sandbox="pr-1", project="apps", scope="apps", base="dev")
STORED = (
    'Fix it [pulumi-pipeline-sandbox/1 {"sandbox":"pr-1","project":"apps","scope":"apps","base":"dev",'
    '"who":"first","until":"2030-01-02T03:04:05Z","needs":["network/dev"]}]'
)


def test_a_stored_record_opens_and_only_for_its_own_stack():
    record = read_record(STORED, "dev-sbx-pr-1")

    assert (record.who, record.until.year, record.needs) == ("first", 2030, ("network/dev",))
    assert read_record(STORED, "dev-sbx-pr-2") is None
    assert read_record(f"{STORED} {RECORD.stamp()}", "dev-sbx-pr-1") == RECORD
    quoting = Record(sandbox="pr-1", project="apps", scope="apps", base="dev", who=STORED)
    assert read_record(quoting.stamp(), "dev-sbx-pr-1") == quoting
    with pytest.raises(PipelineError, match="newer release"):
        read_record(STORED.replace("/1", "/2"), "dev-sbx-pr-1")


@pytest.mark.parametrize(
    ("asked", "read"),
    [
        ("acme/network/dev", "acme/network/dev-sbx-pr-1"),
        ("acme/network/dev-sbx-pr-1", "acme/network/dev-sbx-pr-1"),
        ("acme/data/dev-sbx-pr-1", "acme/data/dev"),
        ("acme/data/dev-sbx-pr-1-east", "acme/data/dev-east"),
        ("acme/network/prod", "acme/network/prod"),
        ("other/network/dev", "other/network/dev"),
    ],
)
def test_a_reference_reads_the_copy_if_there_is_one(asked, read):
    assert Copy(RECORD, "dev", frozenset({"acme/network/dev"})).redirect(asked) == read


BUCKET, ROLE, SERVICE = "aws:s3/bucket:Bucket", "aws:iam/role:Role", "kubernetes:core/v1:Service"
ATTACHMENT = "aws:iam/rolePolicyAttachment:RolePolicyAttachment"
ACCOUNT = "azure-native:storage:StorageAccount"
POLICY = "arn:aws:iam::aws:policy/service-role/Read_Only"
JOINED = {"role": "ci", "policyArn": POLICY}
WEB = {"metadata": {"name": "web", "namespace": "shop"}}
STORE = {"accountName": "store", "resourceGroupName": "main"}


@pytest.mark.parametrize(
    ("kind", "held_id", "held", "ours", "path"),
    [
        (BUCKET, "logs", {"bucket": "logs"}, {"bucket": "logs", "tags": UNKNOWN}, "bucket"),
        (BUCKET, "logs", {"bucket": "logs"}, {"bucket": Secret("logs")}, "bucket"),
        (BUCKET, "logs-1a2b", {"bucket": "logs-1a2b", "acl": "x"}, {"bucket": "logs-3c4d", "acl": "x"}, None),
        (ROLE, "ci_dev", {"name": "ci_dev", "path": "dev"}, {"name": "ci_dev", "path": "other"}, "name"),
        ("aws:ecs/cluster:Cluster", "arn:x:cluster/main", {"name": "main"}, {"name": "main"}, "name"),
        ("aws:ec2/vpc:Vpc", "vpc-1", {"cidrBlock": "10.0.0.0/16"}, {"cidrBlock": "10.0.0.0/16"}, None),
        (
            "aws:ec2/securityGroup:SecurityGroup",
            "sg-1",
            {"name": "a", "vpcId": "v"},
            {"name": "a", "vpcId": "v"},
            "name",
        ),
        (
            "aws:ec2/securityGroup:SecurityGroup",
            "sg-1",
            {"name": "a", "vpcId": "v"},
            {"name": "a", "vpcId": UNKNOWN},
            None,
        ),
        (SERVICE, "shop/web", WEB, WEB, "metadata.name"),
        (SERVICE, "shop/web", WEB, {"metadata": {"name": "web", "namespace": "shop-2"}}, None),
        (ACCOUNT, "/groups/main/accounts/store", STORE, STORE, "accountName"),
        (ACCOUNT, "/groups/main/accounts/store", STORE, STORE | {"resourceGroupName": UNKNOWN}, None),
        (
            ATTACHMENT,
            "ci/admin",
            {"role": "ci", "policy": "admin"},
            {"role": "ci", "policy": "admin"},
            "role",
        ),
        (
            ATTACHMENT,
            "ci/admin",
            {"role": "ci", "policy": "admin"},
            {"role": "ci-2", "policy": "admin"},
            None,
        ),
        (ATTACHMENT, f"ci/{POLICY}", JOINED, JOINED, "role"),
        (ATTACHMENT, f"ci/{POLICY}", JOINED, JOINED | {"policyArn": f"{POLICY}2"}, None),
        ("random:index/randomPet:RandomPet", "cat", {"name": "cat"}, {"name": "cat"}, None),
    ],
)
def test_the_input_that_names_a_bases_object(kind, held_id, held, ours, path):
    record = CloudObject(kind, held_id, held)

    assert same_object(CloudObject(kind, None, ours), record, name_is_enough=True) == path


@pytest.mark.parametrize(
    ("kubeconfig", "path"), [(Secret("dev"), "metadata.name"), (Secret("own"), None), (UNKNOWN, None)]
)
def test_a_name_may_repeat_in_another_cluster(kubeconfig, path):
    held = CloudObject(SERVICE, "shop/web", WEB, {"kubeconfig": Secret("dev")})

    assert same_object(CloudObject(SERVICE, None, WEB, {"kubeconfig": kubeconfig}), held) == path


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("deploy dev --sandbox feature/x", "can't be a sandbox's name"),
        ("deploy dev --sandbox a-sbx-b", "`sbx`"),
        ("deploy --sandbox pr-1", "Nothing is selected"),
        ("deploy dev --until 3d", "--until is for a sandbox"),
        ("deploy dev --sandbox pr-1 --until 0", "--until"),
        ("deploy --pending --sandbox pr-1", "--pending"),
        ("destroy dev --sandbox pr-1 --yes", "takes no other selection"),
        ("network destroy --sandbox pr-1 --yes", "doesn't take --sandbox"),
        ("destroy --expired --sandbox pr-1 --yes", "Give one or the other"),
        ("destroy --expired", "Pass --yes"),
    ],
)
def test_wrong_usage_is_named_before_anything_runs(estate, line, message):
    run = estate.cli(line)

    assert run.code == 2
    assert message in run.stderr
