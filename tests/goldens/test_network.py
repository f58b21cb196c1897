"""What a program can reach. Every address here is a socket that the test opened."""

import socket

import pytest

from pulumi_pipeline.goldens.environment import program_environment
from pulumi_pipeline.model.errors import PipelineError


@pytest.fixture
def listener():
    with socket.create_server(("127.0.0.1", 0)) as server:
        server.setblocking(False)
        yield server


def connections(listener):
    count = 0
    while True:
        try:
            listener.accept()[0].close()
        except BlockingIOError:
            return count
        count += 1


def test_a_program_s_own_connection_is_refused(repo, listener):
    repo.add_scope("app", f"import socket; socket.socket().connect({listener.getsockname()})")

    with pytest.raises(PipelineError, match="allow_network=True"):
        repo.record("app/dev")

    assert connections(listener) == 0


def test_boto3_reaches_moto_and_nothing_else_even_when_the_network_is_allowed(repo, local_aws, listener):
    host, port = listener.getsockname()
    local_aws.client("s3").create_bucket(Bucket="seeded")
    repo.add_scope(
        "app",
        f"""
        import boto3, socket
        pulumi.export("buckets", [each["Name"] for each in boto3.client("s3").list_buckets()["Buckets"]])
        socket.create_connection(("{host}", {port})).close()
        try:
            boto3.client("s3", endpoint_url="http://{host}:{port}").list_buckets()
        except Exception as error:
            pulumi.export("refusal", str(error))
        """,
    )

    outputs = repo.record("app/dev", local_aws.endpoint_url, allow_network=True).outputs

    assert local_aws.endpoint_url.startswith("http://127.0.0.1:")
    assert outputs["buckets"] == ["seeded"]
    assert "boto3 may reach only the local_aws fixture" in outputs["refusal"]
    assert connections(listener) == 1


@pytest.mark.parametrize("attempt", [1, 2])
def test_each_test_gets_an_empty_aws(local_aws, attempt):
    s3 = local_aws.client("s3")

    assert s3.list_buckets()["Buckets"] == []
    s3.create_bucket(Bucket=f"attempt-{attempt}")


def test_logins_and_instance_metadata_are_withheld(monkeypatch):
    logins = ["AWS_SESSION_TOKEN", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "PULUMI_ACCESS_TOKEN"]
    for name in logins:
        monkeypatch.setenv(name, "x")

    env = program_environment({"AWS_PROFILE": "prod"}, {"AWS_EC2_METADATA_DISABLED": "false"}, "eu", None)

    assert not {*logins, "AWS_PROFILE", "AWS_ACCESS_KEY_ID"} & set(env)
    assert env["AWS_EC2_METADATA_DISABLED"] == "true"
