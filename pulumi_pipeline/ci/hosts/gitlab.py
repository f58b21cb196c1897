"""GitLab, hosted or self-managed, through python-gitlab."""

import os
from collections.abc import Collection, Iterable, Iterator, Mapping
from contextlib import contextmanager
from datetime import datetime
from functools import cached_property, partial
from itertools import islice
from typing import Any

import requests
from gitlab import Gitlab, GitlabError
from gitlab.v4.objects import ProjectMergeRequest

from pulumi_pipeline.ci.hosts.host import (
    ARTIFACTS_FOLDER,
    PAGE_SIZE,
    PLAN_FILE,
    REQUEST_SECONDS,
    TOKEN_VARIABLE,
    Approval,
    Artifact,
    Post,
    PullRequest,
    host_error,
)

_APPROVED = "approved this merge request"
_TRY_AGAIN = "Run the job again."
_time = datetime.fromisoformat


@contextmanager
def _asking(doing: str) -> Iterator[None]:
    try:
        yield
    except GitlabError as error:
        needs = f"{TOKEN_VARIABLE} must be an access token with the `api` scope and the Reporter role."
        hint = needs if error.response_code in (401, 403, 404) else _TRY_AGAIN
        raise host_error("GitLab", doing, error, hint) from None
    except requests.RequestException as error:
        # Its text may quote a download's signed address.
        raise host_error("GitLab", doing, type(error).__name__, _TRY_AGAIN) from None


class GitLab:
    def __init__(self, api_url: str, project: str, token: str) -> None:
        self._client = Gitlab(
            api_url.rstrip("/").removesuffix("/api/v4"),
            # As a bearer token, `requests` drops it when a download is redirected to object storage.
            oauth_token=token,
            # The runner gives the certificate of a self-managed server here.
            ssl_verify=os.environ.get("CI_SERVER_TLS_CA_FILE") or True,
            timeout=REQUEST_SECONDS,
            per_page=PAGE_SIZE,
            retry_transient_errors=True,
            keep_base_url=True,
        )
        self._project = self._client.projects.get(project, lazy=True)

    def _merge_request(self, number: int) -> ProjectMergeRequest:
        return self._project.mergerequests.get(number, lazy=True)

    def pull_request(self, number: int) -> PullRequest:
        with _asking(f"give !{number}"):
            return _pull_request(self._project.mergerequests.get(number).attributes)

    def merged_with(self, commit: str, branch: str) -> PullRequest | None:
        with _asking(f"find the merge request of {commit[:10]}"):
            found = self._project.commits.get(commit, lazy=True).merge_requests(get_all=True)
            merged = (each for each in found if each["state"] == "merged" and each["target_branch"] == branch)
            return next(map(_pull_request, merged), None)

    def approvals(self, pull: PullRequest) -> list[Approval]:
        """Return the approvals, each of the last commit pushed before it, since GitLab names no commit."""
        with _asking(f"list the approvals of !{pull.number}"):
            request = self._merge_request(pull.number)
            approvers = request.approvals.get().approved_by
            if not approvers:
                return []
            pushes = sorted(
                (_time(each.created_at), each.head_commit_sha) for each in request.diffs.list(iterator=True)
            )
            # Older servers give no `approved_at`, and record the time only in a note.
            notes = request.notes.list(iterator=True, order_by="created_at", sort="asc")
            noted = {
                each.author["id"]: each.created_at for each in notes if each.system and each.body == _APPROVED
            }
            found = []
            for approver in approvers:
                user = approver["user"]
                stamp = approver.get("approved_at") or noted.get(user["id"])
                if stamp is None:
                    raise host_error(
                        "GitLab", f"say when !{pull.number} was approved", "no note has it", _TRY_AGAIN
                    )
                commits = [commit for pushed, commit in pushes if pushed <= _time(stamp)]
                found.append(Approval(_time(stamp), user["username"], commits[-1] if commits else ""))
            return [each for each in found if pull.merged is None or each.time <= pull.merged]

    def previews(self, pull: PullRequest, commit: str) -> list[Artifact]:
        """Return all the request's artifacts, since a merged-results pipeline has a commit of its own."""
        with _asking(f"list the plans of !{pull.number}"):
            pipelines = self._merge_request(pull.number).pipelines.list(iterator=True)
            return self._artifacts(each.id for each in pipelines if each.source == "merge_request_event")

    def manual_runs(self, branch: str, commits: Collection[str]) -> list[Artifact]:
        with _asking("list the pipelines that were started by hand"):
            pipelines = self._project.pipelines.list(iterator=True, source="web", ref=branch)
            return self._artifacts(each.id for each in islice(pipelines, PAGE_SIZE) if each.sha in commits)

    def _artifacts(self, pipelines: Iterable[int]) -> list[Artifact]:
        return [
            Artifact(_time(job.finished_at), partial(self.plan_of_run, job.id))
            for pipeline in pipelines
            for job in self._project.pipelines.get(pipeline, lazy=True).jobs.list(
                iterator=True, include_retried=True
            )
            if job.finished_at and any(each["file_type"] == "archive" for each in job.artifacts)
        ]

    def plan_of_run(self, run: int) -> bytes | None:
        with _asking(f"give the plan of job {run}"):
            try:
                return self._project.jobs.get(run, lazy=True).artifact(f"{ARTIFACTS_FOLDER}/{PLAN_FILE}")
            except GitlabError as error:
                if error.response_code != 404:
                    raise
                return None

    @cached_property
    def _account(self) -> int:
        self._client.auth()
        assert self._client.user
        return int(self._client.user.id)

    def own_comments(self, number: int) -> list[Post]:
        with _asking(f"list the comments on !{number}"):
            notes = self._merge_request(number).notes.list(iterator=True)
            return [Post(each.id, each.body) for each in notes if each.author["id"] == self._account]

    def write_comment(self, number: int, body: str, replacing: int | None) -> None:
        with _asking(f"take a comment on !{number}"):
            notes = self._merge_request(number).notes
            if replacing is None:
                notes.create({"body": body})
            else:
                notes.update(replacing, {"body": body})

    def own_issues(self) -> list[Post]:
        with _asking("list the open issues"):
            issues = self._project.issues.list(iterator=True, state="opened", author_id=self._account)
            return [Post(each.iid, each.description or "") for each in issues]

    def write_issue(self, title: str, body: str, replacing: int | None) -> None:
        with _asking("take an issue"):
            if replacing is None:
                self._project.issues.create({"title": title, "description": body})
            else:
                self._project.issues.update(replacing, {"description": body})

    def close_issue(self, number: int, comment: str) -> None:
        with _asking(f"close #{number}"):
            self._project.issues.get(number, lazy=True).notes.create({"body": comment})
            self._project.issues.update(number, {"state_event": "close"})


def _pull_request(request: Mapping[str, Any]) -> PullRequest:
    is_fork = request["source_project_id"] != request["target_project_id"]
    # `merged_at` is filled in a little after the merge.
    merged = _time(request["merged_at"] or request["updated_at"]) if request["state"] == "merged" else None
    return PullRequest(request["iid"], request["sha"], request["state"] == "opened", is_fork, merged)
