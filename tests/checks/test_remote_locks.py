"""The real CLI, against a stand-in on loopback for Pulumi Cloud and for an S3 bucket."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

EMPTY_BUCKET = "<ListBucketResult><IsTruncated>false</IsTruncated></ListBucketResult>"


@pytest.fixture
def service():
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


def test_an_update_in_progress_on_pulumi_cloud_is_a_lock_with_a_holder(estate, service):
    estate.add_scope("network", stacks=["dev", "prod"])
    estate.configure(settings={"*/*": {"organization": "acme"}})
    running = {"kind": "update", "author": "second", "started": int(time.time()) - 3 * 3600 - 60}
    listed = []
    for name, last_update, operation in (("dev", 1_700_000_000, None), ("prod", 0, running)):
        stack = {"orgName": "acme", "projectName": "network", "stackName": name}
        listed.append(stack | {"lastUpdate": last_update, "resourceCount": 0})
        service.pages[f"/api/stacks/acme/network/{name}"] = stack | {"currentOperation": operation}
        service.pages[f"/api/stacks/acme/network/{name}/export"] = {"version": 3, "deployment": {}}
    service.pages |= {"/api/user": {"githubLogin": "first"}, "/api/user/stacks": {"stacks": listed}}

    run = estate.cli("doctor --json", env={"PULUMI_BACKEND_URL": service.url, "PULUMI_ACCESS_TOKEN": "any"})

    (finding,) = locks(run)["findings"]
    assert finding["message"] == "network/prod is locked by second, whose update started 3 hours ago."
    assert finding["command"] == "pulumi cancel --cwd deploy/network --stack acme/network/prod"
    assert service.writes == []


def test_the_locks_in_a_bucket_are_unchecked(estate, service):
    estate.add_scope("network")
    service.pages |= {"/state": EMPTY_BUCKET, "/state/.pulumi/meta.yaml": "version: 1\n"}
    env = {
        "PULUMI_BACKEND_URL": f"s3://state?endpoint={service.url}&s3ForcePathStyle=true&region=local",
        "AWS_ACCESS_KEY_ID": "any",
        "AWS_SECRET_ACCESS_KEY": "any",
        "AWS_EC2_METADATA_DISABLED": "true",
    }

    run = estate.cli("doctor --json", env=env)

    assert (run.code, locks(run)["verdict"]) == (1, "unchecked")
    assert [check["name"] for check in run.report["checks"] if check["verdict"] != "ok"] == ["locks"]
    assert service.writes == []
