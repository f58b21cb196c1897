"""GitHub and GitHub Enterprise, through PyGithub."""

import io
import zipfile
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from itertools import islice

import requests
from github import (
    Auth,
    Github,
    GithubException,
    GithubRetry,
    RateLimitExceededException,
    UnknownObjectException,
)
from github.NamedUser import NamedUser
from github.Organization import Organization
from github.PullRequest import PullRequest as GithubPullRequest
from github.WorkflowRun import WorkflowRun

from pulumi_pipeline.ci.hosts.host import (
    ARTIFACT_NAME,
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

_LONGEST_WAIT_SECONDS = 900
_TRY_AGAIN = "Run the job again."


@contextmanager
def _asking(doing: str, permission: str) -> Iterator[None]:
    try:
        yield
    except GithubException as error:
        message = error.data.get("message", "") if isinstance(error.data, dict) else ""
        hint = _TRY_AGAIN
        if error.status == 401:
            hint = f"Check the token in {TOKEN_VARIABLE}."
        elif error.status in (403, 404) and not isinstance(error, RateLimitExceededException):
            hint = f"The job's token needs `{permission}` under `permissions`."
        raise host_error("GitHub", doing, f"{error.status} {message}", hint) from None
    except (requests.RequestException, zipfile.BadZipFile) as error:
        # Its text may quote a download's signed address.
        raise host_error("GitHub", doing, type(error).__name__, _TRY_AGAIN) from None


class GitHub:
    def __init__(self, api_url: str, repository: str, token: str) -> None:
        self._client = Github(
            base_url=api_url.rstrip("/"),
            auth=Auth.Token(token),
            timeout=REQUEST_SECONDS,
            per_page=PAGE_SIZE,
            retry=GithubRetry(total=4, backoff_factor=0.2, max_rate_limit_wait=_LONGEST_WAIT_SECONDS),
            seconds_between_requests=None,
            lazy=True,
        )
        self._repository = self._client.get_repo(repository)

    def pull_request(self, number: int) -> PullRequest:
        with _asking(f"give #{number}", "pull-requests: read"):
            return _pull_request(self._repository.get_pull(number))

    def merged_with(self, commit: str, branch: str) -> PullRequest | None:
        with _asking(f"find the pull request of {commit[:10]}", "pull-requests: read"):
            pulls = self._repository.get_commit(commit).get_pulls()
            return next(
                (_pull_request(each) for each in pulls if each.merged_at and each.base.ref == branch), None
            )

    def approvals(self, pull: PullRequest) -> list[Approval]:
        with _asking(f"list the reviews of #{pull.number}", "pull-requests: read"):
            # They come oldest first. A mere comment takes no approval back.
            latest = {
                review.user.login: review
                for review in self._repository.get_pull(pull.number).get_reviews()
                if review.user
                and review.state in ("APPROVED", "CHANGES_REQUESTED", "DISMISSED")
                and (pull.merged is None or review.submitted_at <= pull.merged)
            }
            return [
                Approval(review.submitted_at, login, review.commit_id or "")
                for login, review in latest.items()
                if review.state == "APPROVED" and self._may_approve(review.user)
            ]

    def _may_approve(self, user: NamedUser) -> bool:
        """Tell whether GitHub counts this user's approval. Anyone who can read may submit one."""
        return user.type == "Bot" or self._repository.get_collaborator_permission(user.login) in (
            "admin",
            "write",
        )

    def previews(self, pull: PullRequest, commit: str) -> list[Artifact]:
        with _asking(f"list the plans of #{pull.number}", "actions: read"):
            found = []
            for run in self._repository.get_workflow_runs(event="pull_request", head_sha=commit):
                if run.head_repository and run.head_repository.id == run.repository.id:
                    artifacts = self._artifacts(run)
                    found += artifacts
                    if artifacts and run.run_attempt > 1:
                        found.append(Artifact(run.created_at, None))
            return found

    def manual_runs(self, branch: str, commits: Collection[str]) -> list[Artifact]:
        with _asking("list the runs that were started by hand", "actions: read"):
            runs = self._repository.get_workflow_runs(event="workflow_dispatch", branch=branch)  # type: ignore[arg-type]
            wanted = (run for run in islice(runs, PAGE_SIZE) if run.head_sha in commits)
            return [artifact for run in wanted for artifact in self._artifacts(run)]

    def plan_of_run(self, run: int) -> bytes | None:
        with _asking(f"give the plan of run {run}", "actions: read"):
            try:
                artifacts = self._artifacts(self._repository.get_workflow_run(run).complete())
            except UnknownObjectException:
                return None
        read = max(artifacts, key=lambda each: each.time).read if artifacts else None
        return read() if read else None

    def _artifacts(self, run: WorkflowRun) -> list[Artifact]:
        return [
            Artifact(each.created_at, partial(self._download, each.archive_download_url))
            for each in run.get_artifacts()
            if each.name == ARTIFACT_NAME and not each.expired
        ]

    def _download(self, url: str) -> bytes | None:
        """Download an artifact's plan. GitHub redirects to another host, which must not get the token."""
        with _asking("give a plan", "actions: read"):
            requester = self._client.requester
            status, headers, _ = requester.requestJson("GET", url)
            if status == 410:
                return None
            if status != 302:
                raise requester.createException(status, headers, {})
            answer = requests.get(headers["location"], timeout=REQUEST_SECONDS)
            answer.raise_for_status()
            with zipfile.ZipFile(io.BytesIO(answer.content)) as archive:
                return archive.read(PLAN_FILE) if PLAN_FILE in archive.namelist() else None

    @cached_property
    def _login(self) -> str | None:
        """The token's account. None for a job's or an app's token, which may not ask."""
        try:
            return self._client.get_user().login
        except GithubException as error:
            if error.status != 403 or isinstance(error, RateLimitExceededException):
                raise
            return None

    def _is_own(self, author: NamedUser | Organization | None) -> bool:
        return author is not None and (author.login == self._login if self._login else author.type == "Bot")

    def own_comments(self, number: int) -> list[Post]:
        with _asking(f"list the comments on #{number}", "pull-requests: write"):
            comments = self._repository.get_issue(number).get_comments()
            return [Post(each.id, each.body or "") for each in comments if self._is_own(each.user)]

    def write_comment(self, number: int, body: str, replacing: int | None) -> None:
        with _asking(f"take a comment on #{number}", "pull-requests: write"):
            issue = self._repository.get_issue(number)
            if replacing is None:
                issue.create_comment(body)
            else:
                issue.get_comment(replacing).edit(body)

    def own_issues(self) -> list[Post]:
        with _asking("list the open issues", "issues: write"):
            issues = self._repository.get_issues(state="open")
            return [Post(each.number, each.body or "") for each in issues if self._is_own(each.user)]

    def write_issue(self, title: str, body: str, replacing: int | None) -> None:
        with _asking("take an issue", "issues: write"):
            if replacing is None:
                self._repository.create_issue(title, body)
            else:
                self._repository.get_issue(replacing).edit(body=body)

    def close_issue(self, number: int, comment: str) -> None:
        with _asking(f"close #{number}", "issues: write"):
            issue = self._repository.get_issue(number)
            issue.create_comment(comment)
            issue.edit(state="closed")


def _pull_request(pull: GithubPullRequest) -> PullRequest:
    is_fork = pull.head.repo is None or pull.head.repo.id != pull.base.repo.id
    return PullRequest(pull.number, pull.head.sha, pull.state == "open", is_fork, pull.merged_at)
