"""A stand-in for GitHub's REST API and its Actions runner, at an Enterprise server's path."""

import io
import json
import zipfile

from tests.ci.hosts.forge import Answer, Forge, Post, stamp

_REPOSITORY = "/api/v3/repos/example/infra"
_EVENTS = {"closed": "pull_request", "queue": "merge_group", "manual": "workflow_dispatch"}


class GitHub(Forge):
    system, account, sign = "github", "github-actions[bot]", "#"

    @property
    def api(self):
        return f"{self.url}{_REPOSITORY}"

    def start(self, event, commit, pull=None, again=None):
        """A re-run keeps its run's id, and replaces the artifact."""
        if again is None:
            return super().start(event, commit, pull)
        again.attempt += 1
        return again

    def variables(self, run, before, plan):
        payload = {"repository": {"id": 1, "default_branch": "main"}}
        if run.event == "queue":
            payload["merge_group"] = {"base_sha": before, "head_sha": run.commit}
        elif run.pull:
            payload["pull_request"] = self._pull(run.pull)
            if run.event == "pull_request":
                payload["pull_request"]["head"]["sha"], payload["pull_request"]["state"] = run.commit, "open"
        elif run.event == "push":
            payload["before"] = before
        elif run.event == "manual":
            payload["inputs"] = {"plan": plan} if plan else None
        file = self.repo.base / "event.json"
        file.write_text(json.dumps(payload))
        return {
            "GITHUB_ACTIONS": "true",
            "GITHUB_ACTOR": "third",
            "GITHUB_API_URL": f"{self.url}/api/v3",
            "GITHUB_EVENT_NAME": _EVENTS.get(run.event, run.event),
            "GITHUB_EVENT_PATH": str(file),
            "GITHUB_REF": f"refs/pull/{run.pull.number}/merge" if run.pull else "refs/heads/main",
            "GITHUB_REPOSITORY": "example/infra",
            "GITHUB_RUN_ID": str(run.id),
            "GITHUB_SERVER_URL": self.url,
        }

    def stored(self, run):
        content = io.BytesIO()
        with zipfile.ZipFile(content, "w") as archive:
            for name, data in run.files.items():
                archive.writestr(name, data)
        return content.getvalue()

    def routes(self):
        pulls, runs = self.pulls, self.runs
        inside = {
            ("GET", r"/pulls/(\d+)"): lambda number, **_: self._pull(pulls[number]),
            ("GET", r"/pulls/(\d+)/reviews"): self._reviews,
            ("GET", r"/commits/(\w+)/pulls"): lambda commit, **_: [
                self._pull(each) for each in pulls.values() if commit in each.commits
            ],
            ("GET", r"/collaborators/([\w-]+)/permission"): lambda login, **_: {
                "permission": "read" if login == "outsider" else "write"
            },
            ("GET", "/actions/runs"): self._list_runs,
            ("GET", r"/actions/runs/(\d+)"): lambda id, **_: (
                self._run(runs[id]) if id in runs else Answer({"message": "Not Found"}, 404)
            ),
            ("GET", r"/actions/runs/(\d+)/artifacts"): self._artifacts,
            ("GET", r"/actions/artifacts/(\d+)/zip"): lambda id, **_: Answer(
                b"", 302, {"Location": f"{self.storage}/{id}?sig=signed"}
            ),
            ("GET", r"/issues/(\d+)/comments"): lambda number, **_: [
                self._comment(each) for each in self._thread(number)
            ],
            ("POST", r"/issues/(\d+)/comments"): self._add_comment,
            ("PATCH", r"/issues/comments/(\d+)"): self._edit_comment,
            ("GET", "/issues"): lambda **_: [self._issue(each) for each in self.issues if each.is_open],
            ("POST", "/issues"): self._add_issue,
            ("PATCH", r"/issues/(\d+)"): self._edit_issue,
        }
        return {(verb, _REPOSITORY + path): route for (verb, path), route in inside.items()} | {
            ("GET", "/api/v3/user"): self._token_user
        }

    def _token_user(self, **_):
        refusal = Answer({"message": "Resource not accessible by integration"}, 403)
        return refusal if self.account.endswith("[bot]") else self._user(self.account)

    def _user(self, login):
        return {"login": login, "type": "Bot" if login.endswith("[bot]") else "User"}

    def _pull(self, pull):
        return {
            "url": f"{self.api}/pulls/{pull.number}",
            "number": pull.number,
            "title": "$(touch pwned) `x` <!-- ::error::x",
            "state": "open" if pull.is_open else "closed",
            "merged_at": stamp(pull.merged),
            "labels": [{"name": name} for name in pull.labels],
            "head": {"ref": pull.branch, "sha": pull.head, "repo": {"id": 2 if pull.is_fork else 1}},
            "base": {"ref": pull.target, "sha": pull.before or pull.head, "repo": {"id": 1}},
        }

    def _reviews(self, number, **_):
        return [
            {
                "user": self._user(each.by),
                "state": each.state,
                "commit_id": each.commit,
                "submitted_at": stamp(each.time),
            }
            for each in self.pulls[number].reviews
        ]

    def _run(self, run):
        return {
            "id": run.id,
            "url": f"{self.api}/actions/runs/{run.id}",
            "artifacts_url": f"{self.api}/actions/runs/{run.id}/artifacts",
            "event": _EVENTS.get(run.event, run.event),
            "head_sha": run.pull.head if run.event == "closed" else run.commit,
            "head_branch": run.pull.branch if run.pull else "main",
            "created_at": stamp(run.started),
            "run_attempt": run.attempt,
            "repository": {"id": 1},
            "head_repository": {"id": 2 if run.pull and run.pull.is_fork else 1},
        }

    def _list_runs(self, query, **_):
        fields = {"event": "event", "head_sha": "head_sha", "branch": "head_branch"}
        found = [
            each
            for each in map(self._run, reversed(self.runs.values()))
            if all(each[fields[name]] == query[name] for name in fields.keys() & query.keys())
        ]
        return {"total_count": len(found), "workflow_runs": found}

    def _artifacts(self, id, **_):
        run = self.runs[id]
        artifact = {
            "id": id,
            "name": "pulumi-pipeline",
            "archive_download_url": f"{self.api}/actions/artifacts/{id}/zip",
            "expired": run.is_expired,
            "created_at": stamp(run.ended),
        }
        return {"total_count": int(bool(run.files)), "artifacts": [artifact] if run.files else []}

    def _thread(self, number):
        return (self.pulls.get(number) or next(each for each in self.issues if each.id == number)).comments

    def _comment(self, post):
        url = f"{self.api}/issues/comments/{post.id}"
        return {"id": post.id, "url": url, "body": post.body, "user": self._user(post.author)}

    def _add_comment(self, number, body, **_):
        assert len(body["body"]) <= 65536
        self._thread(number).append(post := Post(next(self.ids), self.account, body["body"], self.now()))
        return self._comment(post)

    def _edit_comment(self, id, body, **_):
        """GitHub lets a token with write access edit anyone's comment."""
        [post] = (each for pull in self.pulls.values() for each in pull.comments if each.id == id)
        post.body = body["body"]
        return self._comment(post)

    def _issue(self, post):
        return {
            "number": post.id,
            "url": f"{self.api}/issues/{post.id}",
            "title": post.title,
            "body": post.body,
            "state": "open" if post.is_open else "closed",
            "user": self._user(post.author),
        }

    def _add_issue(self, body, **_):
        self.issues.append(
            post := Post(next(self.ids), self.account, body["body"], self.now(), body["title"])
        )
        return self._issue(post)

    def _edit_issue(self, number, body, **_):
        [post] = (each for each in self.issues if each.id == number)
        post.body, post.is_open = body.get("body", post.body), body.get("state") != "closed"
        return self._issue(post)
