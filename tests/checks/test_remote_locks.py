"""The real CLI, against a stand-in on loopback for Pulumi Cloud and for an S3 bucket."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.service import service_only

EMPTY_BUCKET = "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>"


@pytest.fixture
def bucket():
    """Answers a GET of each path in `pages`, and notes any request that would change something."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            page = server.pages.get(self.path.partition("?")[0])
            body = (page if isinstance(page, str) else json.dumps(page or {"code": 404})).encode()
            self.send_response(404 if page is None else 200)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body * (self.command == "GET"))

        do_HEAD = do_GET

        def do_PUT(self):
            server.writes.append(self.path)
            self.send_error(403)

        do_POST = do_PATCH = do_DELETE = do_PUT

        def log_message(self, *arguments):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.pages, server.writes, server.url = {}, [], f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, daemon=True).start()
        yield server
        server.shutdown()


def locks(run):
    return next(check for check in run.report["checks"] if check["name"] == "locks")


@service_only
def test_an_update_in_progress_on_pulumi_cloud_is_a_lock_with_a_holder(estate):
    estate.add_scope("network", stacks=["dev", "prod"])
    estate.configure(settings={"*/*": {"organization": "acme"}})
    for step in ("network/dev", "network/prod"):
        estate.pulumi(step, "stack", "init")
    estate.service.start_update("acme/network/prod", "second", seconds_ago=3 * 3600 + 60)
    estate.service.calls.clear()

    run = estate.cli("doctor --json")

    (finding,) = locks(run)["findings"]
    assert finding["message"] == "network/prod is locked by second, whose update started 3 hours ago."
    assert finding["command"] == "pulumi cancel --cwd deploy/network --stack acme/network/prod"
    assert {call.split()[0] for call in estate.service.calls} == {"GET"}


def test_the_locks_in_a_bucket_are_unchecked(estate, bucket):
    estate.add_scope("network")
    bucket.pages |= {"/state": EMPTY_BUCKET, "/state/.pulumi/meta.yaml": "version: 1\n"}
    env = {
        "PULUMI_BACKEND_URL": f"s3://state?endpoint={bucket.url}&s3ForcePathStyle=true&region=local",
        "AWS_ACCESS_KEY_ID": "any",
        "AWS_SECRET_ACCESS_KEY": "any",
        "AWS_EC2_METADATA_DISABLED": "true",
    }

    run = estate.cli("doctor --json", env=env)

    assert (run.code, locks(run)["verdict"]) == (1, "unchecked")
    assert [check["name"] for check in run.report["checks"] if check["verdict"] != "ok"] == ["locks"]
    assert bucket.writes == []
