"""A backend that isn't a folder: S3, on a local server."""

import logging
import re

import boto3
import pytest
from moto.server import ThreadedMotoServer


@pytest.fixture
def on_s3(estate):
    server = ThreadedMotoServer("127.0.0.1", 0, verbose=False)
    server.start()
    address = "{}:{}".format(*server.get_host_and_port())
    keys = {"aws_access_key_id": "local", "aws_secret_access_key": "local"}
    client = boto3.client("s3", endpoint_url=f"http://{address}", region_name="us-east-1", **keys)
    client.create_bucket(Bucket="state")
    estate.env |= {name.upper(): value for name, value in keys.items()} | {
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
        "PULUMI_BACKEND_URL": f"s3://state?endpoint={address}&disableSSL=true&s3ForcePathStyle=true",
    }
    yield client
    server.stop()


def test_an_estate_deploys_in_order_and_is_then_up_to_date(estate, on_s3):
    estate.add_scope("network", 'export("cidr", "10.0")', vault=True)
    estate.add_scope("apps", 'export("range", reads("network").require_output("cidr"))', vault=True)

    run = estate.inv("deploy --all")

    assert (run.code, list(run.steps)) == (0, ["network/dev", "apps/dev"])
    assert run.steps["apps/dev"]["outputs"]["values"] == {"range": "10.0"}
    keys = {each["Key"] for each in on_s3.list_objects_v2(Bucket="state")["Contents"]}
    assert {".pulumi/stacks/network/dev.json", ".pulumi/stacks/apps/dev.json"} <= keys
    assert estate.inv("list --pending --json").steps == {}
    assert list(estate.backend.iterdir()) == []


def test_a_run_reads_only_the_states_that_it_needs_and_doctor_passes(estate, on_s3, caplog):
    estate.add_scope("network", 'export("cidr", "10.0")', stacks=["dev", "qa", "stage", "prod"])
    estate.add_scope("apps", "")
    estate.up("network/dev", "apps/dev")
    for copy in ("network/qa", "network/stage", "network/prod", *(f"theirs/{each}" for each in range(9))):
        source = {"Bucket": "state", "Key": ".pulumi/stacks/network/dev.json"}
        on_s3.copy_object(Bucket="state", Key=f".pulumi/stacks/{copy}.json", CopySource=source)
    caplog.set_level(logging.INFO, "werkzeug")

    def projects_read(line):
        caplog.clear()
        assert estate.cli(line).code == 0
        return set(re.findall(r"GET /state/.pulumi/stacks/(\w+)/", caplog.text))

    assert projects_read("diff --step network/dev --downstream") == {"network", "apps"}
    assert projects_read("doctor --step apps/dev") == {"network", "apps"}
    # With states in the cache, one listing is tried. It shows that most of the bucket is another's.
    assert "theirs" in projects_read("list --deployed")
    assert projects_read("list --deployed") == {"network", "apps"}

    run = estate.cli("doctor --json")
    assert (run.code, run.report["ok"]) == (0, True)
    verdicts = {check["name"]: check["verdict"] for check in run.report["checks"] if check["verdict"] != "ok"}
    assert verdicts == {"locks": "unchecked"}
