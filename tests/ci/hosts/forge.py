"""What both hosts have: pull requests on real git, jobs, comments and issues, served on loopback."""

import json
import re
import shutil
import threading
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from itertools import count
from urllib.parse import parse_qsl, urlencode, urlsplit

TOKEN = "-".join(["stand", "in", "host", "token"])
# A server may give fewer items than were asked for. This makes nearly every list take several pages.
PAGE = 2


@dataclass
class Post:
    id: int
    author: str
    body: str
    time: datetime
    title: str = ""
    is_open: bool = True
    is_system: bool = False
    comments: list = field(default_factory=list)


@dataclass
class Review:
    by: str
    commit: str
    time: datetime
    state: str = "APPROVED"


@dataclass
class Pull:
    number: int
    branch: str
    is_fork: bool = False
    labels: list = field(default_factory=list)
    target: str = "main"
    pushes: list = field(default_factory=list)
    reviews: list = field(default_factory=list)
    comments: list = field(default_factory=list)
    is_open: bool = True
    merged: datetime | None = None
    # The commits that its merge put on main, and main's tip before.
    commits: list = field(default_factory=list)
    before: str = ""

    @property
    def head(self):
        return self.pushes[-1][1]


@dataclass
class Run:
    id: int
    event: str
    commit: str
    started: datetime
    pull: Pull | None = None
    attempt: int = 1
    ended: datetime | None = None
    files: dict = field(default_factory=dict)
    is_expired: bool = False


@dataclass
class Answer:
    body: object
    status: int = 200
    headers: dict = field(default_factory=dict)


class Forge:
    """A subclass gives the `routes`, and the `variables` of a job. `repo` is a developer's clone."""

    # The account that the token belongs to.
    account = ""

    def __init__(self, repo):
        self.repo = repo
        self.pulls, self.runs, self.issues = {}, {}, []
        # Each request that a route answered, as (method, path, query, body, answer).
        self.exchanges = []
        # Each is (method, path expression, answer, times), and comes before the routes.
        self.faults = []
        # The `Authorization` headers of each request to either server.
        self.authorizations = []
        self.ids = count(100)
        self._time = datetime.now(UTC).replace(microsecond=0) - timedelta(days=1)
        self._runner = None
        self._servers = [self._serve(self._answer), self._serve(self._download)]
        self.url, self.storage = (f"http://127.0.0.1:{each.server_port}" for each in self._servers)

    def stop(self):
        for server in self._servers:
            server.shutdown()
            server.server_close()

    def now(self):
        self._time += timedelta(seconds=1)
        return self._time

    def open(self, files, labels=(), is_fork=False, onto="main"):
        number = len(self.pulls) + 1
        self.pulls[number] = pull = Pull(number, f"change-{number}", is_fork, list(labels), onto)
        self.repo.git("branch", pull.branch, onto)
        self.push(pull, files)
        return pull

    def push(self, pull, files):
        self.repo.git("switch", "-q", pull.branch)
        for path, text in files.items():
            self.repo.write(path, text)
        pull.pushes.append((self.now(), self.repo.push()))
        self.repo.git("switch", "-q", "main")

    def approve(self, pull, by="second"):
        pull.reviews.append(Review(by, pull.head, self.now()))

    def merge(self, pull, how="squash"):
        git = self.repo.git
        pull.before = git("rev-parse", "main")
        if how == "rebase":
            git("cherry-pick", f"main..{pull.branch}")
        else:
            git("merge", "-q", "--no-commit", {"squash": "--squash", "merge": "--no-ff"}[how], pull.branch)
            git("commit", "-q", "-m", f"Merge {pull.number}")
        git("push", "-q", "origin", "main", f":{pull.branch}")
        pull.commits = git("rev-list", "--first-parent", f"{pull.before}..main").split()
        pull.is_open, pull.merged = False, self.now()

    def say(self, pull, author, body):
        pull.comments.append(Post(next(self.ids), author, body, self.now()))

    def ours(self, pull):
        return [each.body for each in pull.comments if each.author == self.account]

    def preview(self, pull, **more):
        return self.job("pull_request", pull.head, pull, **more)

    def apply(self, pull, **more):
        return self.job("push", pull.commits[0], before=pull.before, **more)

    def on_main(self, event, **more):
        return self.job(event, self.repo.git("rev-parse", "main"), **more)

    def close(self, pull):
        pull.is_open = False
        return self.job("closed", self.repo.git("rev-parse", "main"), pull)

    def start(self, event, commit, pull=None, again=None):
        run = Run(next(self.ids), event, commit, self.now(), pull)
        self.runs[run.id] = run
        return run

    def end(self, run, folder):
        run.files = {file.name: file.read_bytes() for file in folder.glob("[!.]*")}
        run.ended = self.now()

    def job(self, event, commit, pull=None, *, before="", plan="", again=None, env=None, flags=""):
        """Check the commit out, run `ci-run` and keep its artifacts. `again` is a job to run again."""
        run = self.start(event, commit, pull, again and again.run)
        self._runner = runner = self._runner or self.repo.clone("runner")
        runner.git("fetch", "-q", "origin")
        runner.git("checkout", "-q", "--force", "--detach", commit)
        shutil.rmtree(runner.root / "pipeline-reports", ignore_errors=True)
        if event == "pull_request":
            runner.git("merge", "-q", "--no-edit", f"origin/{pull.target}")
        variables = {"CI": "true", "PULUMI_PIPELINE_TOKEN": TOKEN} | self.variables(run, before, plan)
        done = runner.inv(f"ci-run --json {flags}", env=variables | (env or {}))
        self.end(run, runner.root / "pipeline-reports")
        assert TOKEN not in done.text and TOKEN.encode() not in b"".join(run.files.values())
        done.run = run
        return done

    def _answer(self, method, path, query, body, headers):
        if TOKEN not in headers.get("Authorization", ""):
            return Answer({"message": "Bad credentials"}, 401)
        for fault in self.faults:
            if fault[0] == method and re.search(fault[1], path) and fault[3]:
                fault[3] -= 1
                return fault[2]
        for (verb, pattern), route in self.routes().items():
            if verb == method and (found := re.fullmatch(pattern, path)):
                answer = route(
                    *(int(each) if len(each) < 9 and each.isdecimal() else each for each in found.groups()),
                    query=query,
                    body=body,
                )
                answer = (
                    answer if isinstance(answer, Answer) else Answer(answer, 201 if method == "POST" else 200)
                )
                self.exchanges.append((method, path, query, body, answer))
                return self._page(answer, path, query)
        raise AssertionError(f"The stand-in has no {method} {path}")

    def _page(self, answer, path, query):
        body = answer.body
        key = (
            next(iter(body.keys() - {"total_count"}))
            if isinstance(body, dict) and "total_count" in body
            else None
        )
        items = body[key] if key else body
        if not isinstance(items, list):
            return answer
        page = int(query.get("page", 1))
        shown = items[(page - 1) * PAGE : page * PAGE]
        following = f'<{self.url}{path}?{urlencode(query | {"page": page + 1})}>; rel="next"'
        return Answer(
            body | {key: shown} if key else shown,
            headers={"Link": following} if len(items) > page * PAGE else {},
        )

    def _download(self, method, path, query, body, headers):
        """Object storage, to which both hosts redirect. It must not get the token."""
        if TOKEN in str(headers):
            return Answer(b"The token was sent to the storage.", 400)
        return Answer(self.stored(self.runs[int(path[1:])])) if path[1:].isdecimal() else Answer(b"", 404)

    def _serve(self, answer_for):
        authorizations = self.authorizations

        class Handler(BaseHTTPRequestHandler):
            def handle_any(self):
                authorizations.append(self.headers.get_all("Authorization"))
                url, size = urlsplit(self.path), int(self.headers.get("Content-Length", 0))
                body = json.loads(self.rfile.read(size) or "null")
                answer = answer_for(self.command, url.path, dict(parse_qsl(url.query)), body, self.headers)
                is_file = isinstance(answer.body, bytes)
                content = answer.body if is_file else json.dumps(answer.body).encode()
                self.send_response(answer.status)
                kind = "application/octet-stream" if is_file else "application/json"
                for name, value in (
                    {"Content-Type": kind, "Content-Length": len(content)} | answer.headers
                ).items():
                    self.send_header(name, str(value))
                self.end_headers()
                self.wfile.write(content)

            do_GET = do_POST = do_PUT = do_PATCH = handle_any

            def log_message(self, *arguments):
                pass

        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        return server


def stamp(time):
    return time and time.strftime("%Y-%m-%dT%H:%M:%SZ")
