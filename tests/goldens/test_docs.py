"""Runs the examples of docs/goldens.md, and compares the output that it shows."""

import re
from pathlib import Path

from pulumi_pipeline import goldens

DOC = (Path(__file__).parents[2] / "docs/goldens.md").read_text()

NETWORK = """
vpc = Thing("aws:ec2/vpc:Vpc", "main", protect=True)
Thing("aws:ec2/subnet:Subnet", "private", parent=vpc)
Thing("aws:s3/bucket:Bucket", "logs", retain_on_delete=True)
pulumi.export("vpc_id", vpc.id)
"""
DATABASE = 'Thing("aws:rds/instance:Instance", "orders")'
WEB = """
vpc = pulumi.StackReference("organization/network/dev").require_output("vpc_id")
image = pulumi.runtime.invoke("aws:ec2/getAmi:getAmi", {}).value["id"]
servers = [
    Thing("aws:ec2/instance:Instance", f"web-{number}", {"ami": image, "vpc": vpc, "privateDns": None})
    for number in range(pulumi.Config().get_int("replicas", 1))
]
pulumi.export("hosts", [server.privateDns for server in servers])
"""
REPORTS = """
import boto3
for bucket in boto3.client("s3").list_buckets()["Buckets"]:
    Thing("aws:sqs/queue:Queue", bucket["Name"])
"""


def blocks(language):
    return re.findall(rf"^```{language}\n(.*?)^```$", DOC, re.DOTALL | re.MULTILINE)


def files(language):
    """The blocks by the path in their first line."""
    return dict(block.removeprefix("# ").split("\n", 1) for block in blocks(language))


def test_the_examples_run_and_print_what_the_page_shows(repo):
    for scope, program in {"network": NETWORK, "database": DATABASE, "apps/web": WEB}.items():
        repo.add_scope(scope, program)
    for path, code in files("python").items():
        repo.write(path, code)
    [(golden_path, golden)] = files("yaml").items()
    platform = golden + "- urn: urn:pulumi:dev::network::aws:rds/instance:Instance::orders\n"
    repo.write("tests/before/platform/dev.golden.yaml", platform.replace("network", "platform"))
    repo.add_scope("platform", runtime="cobol")

    run = repo.pytest("--update-goldens", "--ignore=tests/aws")

    assert "6 passed" in run.stdout, run.stdout
    assert (repo.root / golden_path).read_text().partition("\n")[2] == golden
    assert "vpc: vpc-1" in (repo.root / "tests/goldens-web/apps/web/dev.golden.yaml").read_text()
    assert blocks("console")[-1] in run.stdout
    assert "platform/dev still exists and is not in `after`" in run.stdout

    repo.add_scope("network", NETWORK.replace('"logs"', '"audit"'))
    repo.add_scope("reports", REPORTS)
    queue = "[{urn: 'urn:pulumi:dev::reports::aws:sqs/queue:Queue::tenant-one'}]"
    repo.write(
        "tests/aws/goldens/reports/dev.golden.yaml",
        f"{{version: 1, project: reports, stack: dev, resources: {queue}}}",
    )

    run = repo.pytest("tests/aws", "tests/test_goldens.py::test_goldens[network/dev]")

    assert "1 failed, 1 passed" in run.stdout, run.stdout
    assert blocks("text")[0] in run.stdout


def test_every_public_name_exists_and_is_documented():
    for name in goldens.__all__:
        assert f"`{getattr(goldens, name).__name__}" in DOC
