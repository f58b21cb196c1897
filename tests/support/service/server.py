"""Serves the answers over HTTP, and gives a test its hold on them."""

import gzip
import json
import shutil
import sys
import threading
import time
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import cache, cached_property
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl

from tests.support.service.api import Api
from tests.support.service.records import ORGANIZATIONS, USER, Records, Refused, begin, end, running

TOKEN = "for-tests"


class _Request:
    def __init__(self, method, target, body):
        self.method, self.body = method, body
        self.path, _, query = target.partition("?")
        self.query = dict(parse_qsl(query))

    @cached_property
    def json(self):
        return json.loads(self.body)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_GET(self):
        body = self.rfile.read(int(self.headers["Content-Length"] or 0))
        if self.headers["Content-Encoding"] == "gzip":
            body = gzip.decompress(body)
        try:
            request = _Request(self.command, self.path, body)
            status, answer = 200, self.server.service.answer(request, self.headers["Authorization"] or "")
        except Refused as refusal:
            status, answer = refusal.args[0], {"code": refusal.args[0], "message": refusal.args[1]}
        content = json.dumps(answer or {}).encode()
        self.send_response(status)
        self.send_header("Content-Length", str(len(content)))
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(content)

    do_HEAD = do_POST = do_PUT = do_PATCH = do_DELETE = do_GET

    def log_message(self, *arguments):
        pass


class _Server(ThreadingHTTPServer):
    request_queue_size = 256

    def handle_error(self, request, client_address):
        # The CLI drops its connections as it ends.
        if not isinstance(sys.exception(), ConnectionError):
            super().handle_error(request, client_address)


class Service:
    """A stack's name is `<organization>/<project>/<stack>`. A call is `GET /api/user/stacks`.

    The user is `first`, in the organizations `first`, `acme` and `globex`.
    """

    def __init__(self, folder, home):
        self.calls = []
        # The seconds that each call takes.
        self.delay = 0
        self._home = home
        self._refusals = []
        self._lock = threading.Lock()
        self._records = Records(folder)
        server = _Server(("127.0.0.1", 0), _Handler)
        server.service = self
        self.url = f"http://127.0.0.1:{server.server_port}"
        self._api = Api(self._records, self.url)
        threading.Thread(target=server.serve_forever, args=[None], daemon=True).start()
        self.log_in(self._records.setting("default organization"))

    def log_in(self, organization):
        """Leaves what `pulumi login` and `pulumi org set-default` would."""
        self._records.set("default organization", organization)
        account = {"accessToken": TOKEN, "username": USER, "organizations": ORGANIZATIONS}
        account["lastValidatedAt"] = datetime.now(UTC).isoformat()
        files = {
            "credentials.json": {"accessTokens": {self.url: TOKEN}, "accounts": {self.url: account}},
            "config.json": {"backends": {self.url: {"defaultOrg": organization or ""}}},
        }
        self._home.mkdir(parents=True, exist_ok=True)
        for name, content in files.items():
            (self._home / name).write_text(json.dumps(content))

    def answer(self, request, authorization):
        call = f"{request.method} {request.path}"
        time.sleep(self.delay)
        with self._lock:
            self.calls.append(call)
            for refusal in self._refusals:
                if refusal["times"] and fnmatchcase(call, refusal["call"]):
                    refusal["times"] -= 1
                    raise Refused(refusal["status"], "Refused")
            if authorization != f"token {TOKEN}" and not authorization.startswith("update-token "):
                raise Refused(401, "Unauthorized")
            return self._api.answer(request)

    def throttle(self, times, call="*", status=429):
        """Refuses the next calls that match the glob."""
        self._refusals.append({"times": times, "call": call, "status": status})

    @property
    def stacks(self):
        return list(self._records)

    def __getitem__(self, name):
        """A stack's `deployment`, `tags` and `updates`, newest first."""
        with self._lock:
            return self._records[name]

    @property
    def in_progress(self):
        return [name for name in self.stacks if running(self[name])]

    def _change(self, name, **fields):
        with self._lock, self._records.editing(name) as stack:
            stack.update(fields)

    def hide(self, name, hidden=True):
        """The user may not see it: it isn't listed, and answers 404."""
        self._change(name, hidden=hidden)

    def start_update(self, name, author, seconds_ago=0):
        with self._lock, self._records.editing(name) as stack:
            begin(stack, "update", author, startTime=int(time.time()) - seconds_ago)

    def end_update(self, name, result="succeeded"):
        with self._lock, self._records.editing(name) as stack:
            end(stack, result)

    def set_environment(self, name, config, **variables):
        """The `pulumiConfig` of the ESC environment `<organization>/<name>`. `fn::secret` marks a secret."""
        self._records.set(f"environment {name}", {"pulumiConfig": config, "environmentVariables": variables})

    def keep_config(self, name, config):
        """As `stack init --remote-config` does. Pulumi 3.125 knows nothing of it."""
        self.set_environment(name, config)
        self._change(name, config={"environment": name.partition("/")[2]})

    def require_policy(self, organization, pack):
        """Enforces the pack in that folder, placed where the CLI keeps one that it has downloaded."""
        shutil.copytree(pack, self._home / "policies" / organization / f"pulumi-analyzer-{pack.name}-v1")
        required = {"name": pack.name, "displayName": pack.name, "version": 1, "versionTag": "1"}
        key = f"policies {organization}"
        self._records.set(key, [*self._records.setting(key, []), required])


# An estate's clones share one.
service_of = cache(Service)
