"""What a program can reach. Every address here is a socket that the test opened."""

import pytest

from pulumi_pipeline.model.errors import PipelineError
from tests.goldens.observed import connections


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


def test_logins_and_instance_metadata_are_withheld(repo, monkeypatch):
    logins = ["AWS_SESSION_TOKEN", "AWS_CONTAINER_CREDENTIALS_FULL_URI", "PULUMI_ACCESS_TOKEN"]
    for name in logins:
        monkeypatch.setenv(name, "x")
    repo.write(".pulumi-pipeline.yaml", "{scopes_dir: deploy, settings: {'*/*': {env: {AWS_PROFILE: prod}}}}")
    repo.add_scope("app", "import os; pulumi.export('env', dict(os.environ))")

    env = repo.record("app/dev", env={"AWS_EC2_METADATA_DISABLED": "false"}).outputs["env"]

    assert not {*logins, "AWS_PROFILE", "AWS_ACCESS_KEY_ID"} & set(env)
    assert env["AWS_EC2_METADATA_DISABLED"] == "true"


NODE = """
const reach = (port) => new Promise((done) => {
    const socket = require("net").connect(port, "127.0.0.1", () => done(socket.destroy() && "reached"));
});
exports.aws = fetch(process.env.AWS_ENDPOINT_URL).then((answer) => answer.text());
exports.other = reach(%d).catch((error) => error.message);
"""
# Go takes 0.0.0.0 for another machine, though it is this one.
GO = """
package main

import (
    "net/http"
    "os"

    "github.com/pulumi/pulumi/sdk/v3/go/pulumi"
)

func main() {
    pulumi.Run(func(ctx *pulumi.Context) error {
        if _, err := http.Get(os.Getenv("AWS_ENDPOINT_URL")); err != nil {
            panic("moto is out of reach")
        }
        _, err := (&http.Client{Timeout: 10e9}).Get("http://0.0.0.0:%d")
        return err
    })
}
"""


def test_a_node_program_reaches_moto_and_more_only_when_allowed(repo, local_aws, listener):
    local_aws.client("s3").create_bucket(Bucket="seeded")
    files = {"index.js": NODE % listener.getsockname()[1]}
    repo.add_program("app", "nodejs", files, options="{typescript: false}")

    outputs = repo.record("app/dev", local_aws.endpoint_url).outputs
    assert "seeded" in outputs["aws"]
    assert "allow_network=True" in outputs["other"]
    assert connections(listener) == 0

    assert repo.record("app/dev", local_aws.endpoint_url, allow_network=True).outputs["other"] == "reached"
    assert connections(listener) == 1


def test_a_go_program_s_http_request_reaches_only_moto(repo, local_aws, listener):
    repo.add_program("app", "go", {"main.go": GO % listener.getsockname()[1]})

    with pytest.raises(PipelineError, match="allow_network=True"):
        repo.record("app/dev", local_aws.endpoint_url)

    assert connections(listener) == 0
