"""A backend that isn't a folder: S3, on a local server."""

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
    yield lambda: {each["Key"] for each in client.list_objects_v2(Bucket="state").get("Contents", ())}
    server.stop()


def test_an_estate_deploys_in_order_and_is_then_up_to_date(estate, on_s3):
    estate.add_scope("network", 'export("cidr", "10.0")')
    estate.add_scope("apps", 'export("range", reads("network").require_output("cidr"))')

    run = estate.inv("deploy --all")

    assert (run.code, list(run.steps)) == (0, ["network/dev", "apps/dev"])
    assert run.steps["apps/dev"]["outputs"]["values"] == {"range": "10.0"}
    assert {".pulumi/stacks/network/dev.json", ".pulumi/stacks/apps/dev.json"} <= on_s3()
    assert estate.inv("list --pending --json").steps == {}
    assert list(estate.backend.iterdir()) == []
