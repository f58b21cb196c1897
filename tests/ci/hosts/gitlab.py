"""A stand-in for GitLab's REST API and its runner, under the path of a self-managed server.

Each pipeline has the id of its one job that runs `ci-run`, and another job that leaves no artifact.
"""

import zlib

from tests.ci.hosts.forge import Answer, Forge, Post, stamp

_PROJECT = "/git/api/v4/projects/7"
_SOURCES = {"push": "push", "schedule": "schedule", "manual": "web"}
_NOT_FOUND = Answer({"message": "404 Not found"}, 404)


class GitLab(Forge):
    system, account, sign = "gitlab", "project_7_bot", "!"
    # Older servers don't give it.
    gives_approved_at = True

    def approve(self, pull, by="second"):
        super().approve(pull, by)
        note = Post(next(self.ids), by, "approved this merge request", self.now(), is_system=True)
        pull.comments.append(note)

    def variables(self, run, before, plan):
        given = {
            "GITLAB_CI": "true",
            "GITLAB_USER_LOGIN": "third",
            "CI_API_V4_URL": f"{self.url}/git/api/v4",
            "CI_COMMIT_SHA": run.commit,
            "CI_DEFAULT_BRANCH": "main",
            "CI_JOB_ID": str(run.id),
            "CI_JOB_URL": f"{self.url}/git/example/infra/-/jobs/{run.id}",
            "CI_PIPELINE_SOURCE": self._source(run),
            "CI_PROJECT_ID": "7",
        }
        if run.pull is None:
            return given | {
                "CI_COMMIT_BRANCH": "main",
                "CI_COMMIT_BEFORE_SHA": before or "0" * 40,
                "PLAN": plan,
            }
        base = before or self.repo.git("rev-parse", "main")
        return given | {
            "CI_ENVIRONMENT_ACTION": "stop" if run.event == "closed" else "prepare",
            "CI_MERGE_REQUEST_DIFF_BASE_SHA": self.repo.git("merge-base", base, run.commit),
            "CI_MERGE_REQUEST_EVENT_TYPE": "merge_train" if run.event == "queue" else "merged_result",
            "CI_MERGE_REQUEST_IID": str(run.pull.number),
            "CI_MERGE_REQUEST_LABELS": ",".join(run.pull.labels),
            "CI_MERGE_REQUEST_PROJECT_ID": "7",
            "CI_MERGE_REQUEST_SOURCE_BRANCH_SHA": run.commit,
            "CI_MERGE_REQUEST_SOURCE_PROJECT_ID": "8" if run.pull.is_fork else "7",
            "CI_MERGE_REQUEST_TARGET_BRANCH_SHA": base,
        }

    def stored(self, run):
        return run.files["plan.json"]

    def routes(self):
        pulls, runs = self.pulls, self.runs
        inside = {
            ("GET", r"/merge_requests/(\d+)"): lambda number, **_: self._request(pulls[number]),
            ("GET", r"/repository/commits/(\w+)/merge_requests"): lambda commit, **_: [
                self._request(each) for each in pulls.values() if commit in each.commits
            ],
            ("GET", r"/merge_requests/(\d+)/approvals"): self._approvals,
            ("GET", r"/merge_requests/(\d+)/versions"): lambda number, **_: [
                {"id": at, "head_commit_sha": commit, "created_at": stamp(time)}
                for at, (time, commit) in enumerate(pulls[number].pushes)
            ][::-1],
            ("GET", r"/merge_requests/(\d+)/pipelines"): lambda number, **_: [
                self._pipeline(each) for each in reversed(runs.values()) if each.pull is pulls[number]
            ],
            ("GET", "/pipelines"): lambda query, **_: [
                self._pipeline(each)
                for each in reversed(runs.values())
                if self._source(each) == query["source"]
            ],
            ("GET", r"/pipelines/(\d+)/jobs"): self._jobs,
            ("GET", r"/jobs/(\d+)/artifacts/pipeline-reports/plan\.json"): self._artifact,
            ("GET", r"/merge_requests/(\d+)/notes"): lambda number, query, **_: [
                self._note(each)
                for each in pulls[number].comments[:: 1 if query.get("sort") == "asc" else -1]
            ],
            ("POST", r"/merge_requests/(\d+)/notes"): lambda number, body, **_: self._add_note(
                pulls[number], body
            ),
            ("PUT", r"/merge_requests/(\d+)/notes/(\d+)"): self._edit_note,
            ("GET", "/issues"): lambda query, **_: [
                self._issue(each)
                for each in self.issues
                if each.is_open and str(self._user(each.author)["id"]) == query["author_id"]
            ],
            ("POST", "/issues"): self._add_issue,
            ("PUT", r"/issues/(\d+)"): self._edit_issue,
            ("POST", r"/issues/(\d+)/notes"): lambda number, body, **_: self._add_note(
                self._find(number), body
            ),
        }
        return {(verb, _PROJECT + path): route for (verb, path), route in inside.items()} | {
            ("GET", "/git/api/v4/user"): lambda **_: self._user(self.account)
        }

    def _source(self, run):
        return _SOURCES.get(run.event, "merge_request_event")

    def _user(self, name):
        return {"id": zlib.crc32(name.encode()), "username": name}

    def _request(self, pull):
        return {
            "iid": pull.number,
            "state": "merged" if pull.merged else "opened" if pull.is_open else "closed",
            "sha": pull.head,
            "merged_at": stamp(pull.merged),
            "target_branch": "main",
            "source_project_id": 8 if pull.is_fork else 7,
            "target_project_id": 7,
        }

    def _approvals(self, number, **_):
        standing = {each.by: each for each in self.pulls[number].reviews}.values()
        return {
            "approved_by": [
                {"user": self._user(each.by)}
                | ({"approved_at": stamp(each.time)} if self.gives_approved_at else {})
                for each in standing
                if each.state == "APPROVED"
            ]
        }

    def _pipeline(self, run):
        return {"id": run.id, "sha": run.commit, "source": self._source(run)}

    def _jobs(self, id, **_):
        run, trace = self.runs[id], {"file_type": "trace"}
        archive = [{"file_type": "archive"}] if run.files and not run.is_expired else []
        return [
            {"id": id + 10_000, "finished_at": None, "artifacts": [trace]},
            {"id": id, "finished_at": stamp(run.ended), "artifacts": [trace, *archive]},
        ]

    def _artifact(self, id, **_):
        run = self.runs.get(id)
        if run is None or run.is_expired or "plan.json" not in run.files:
            return _NOT_FOUND
        return Answer(b"", 302, {"Location": f"{self.storage}/{id}?sig=signed"})

    def _note(self, post):
        author = self._user(post.author)
        return {
            "id": post.id,
            "body": post.body,
            "author": author,
            "system": post.is_system,
            "created_at": stamp(post.time),
        }

    def _add_note(self, subject, body):
        assert not any(line.startswith("/") for line in body["body"].split("\n")), "That is a quick action."
        subject.comments.append(post := Post(next(self.ids), self.account, body["body"].strip(), self.now()))
        return self._note(post)

    def _edit_note(self, number, id, body, **_):
        [post] = (each for each in self.pulls[number].comments if each.id == id)
        if post.author != self.account:
            return Answer({"message": "403 Forbidden"}, 403)
        post.body = body["body"].strip()
        return self._note(post)

    def _find(self, number):
        return next(each for each in self.issues if each.id == number)

    def _issue(self, post):
        state = "opened" if post.is_open else "closed"
        return {"iid": post.id, "title": post.title, "description": post.body, "state": state}

    def _add_issue(self, body, **_):
        post = Post(next(self.ids), self.account, body["description"].strip(), self.now(), body["title"])
        self.issues.append(post)
        return self._issue(post)

    def _edit_issue(self, number, body, **_):
        post = self._find(number)
        post.body, post.is_open = (
            body.get("description", post.body).strip(),
            body.get("state_event") != "close",
        )
        return self._issue(post)
