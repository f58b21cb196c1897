"""What `ci-run` asks of the service that hosts the repository."""

from collections.abc import Callable, Collection
from datetime import datetime
from typing import NamedTuple, Protocol

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.redaction import redact

TOKEN_VARIABLE = "PULUMI_PIPELINE_TOKEN"
# The folder that the CI file uploads, its name as a GitHub artifact, and the plan in it.
ARTIFACTS_FOLDER = "pipeline-reports"
ARTIFACT_NAME = "pulumi-pipeline"
PLAN_FILE = "plan.json"

REQUEST_SECONDS = 60
PAGE_SIZE = 100


class HostError(PipelineError):
    """The host couldn't be asked, or refused."""


def host_error(system: str, doing: str, cause: object, hint: str) -> HostError:
    said = " ".join(redact(str(cause)).split())[:300].rstrip(".")
    return HostError(f"{system} failed to {doing}: {said}.", hint)


class PullRequest(NamedTuple):
    number: int
    head: str
    is_open: bool
    is_fork: bool
    merged: datetime | None


class Approval(NamedTuple):
    time: datetime
    by: str
    commit: str


class Artifact(NamedTuple):
    """The files that a job left, with the time that the host recorded for them.

    `read` returns the plan, or None if there is none. It is itself None if a re-run has replaced the files.
    """

    time: datetime
    read: Callable[[], bytes | None] | None


class Post(NamedTuple):
    """A comment or an issue."""

    id: int
    body: str


class Host(Protocol):
    """Every method reads all pages, waits out a rate limit, and raises `HostError`."""

    def pull_request(self, number: int) -> PullRequest: ...

    def merged_with(self, commit: str, branch: str) -> PullRequest | None:
        """Return the pull request whose merge put this commit on the branch."""

    def approvals(self, pull: PullRequest) -> list[Approval]:
        """Return the approvals that stood when the pull request was merged."""

    def previews(self, pull: PullRequest, commit: str) -> list[Artifact]:
        """Return the artifacts of the pull request's jobs in this repository, at least those for `commit`."""

    def manual_runs(self, branch: str, commits: Collection[str]) -> list[Artifact]:
        """Return the artifacts of the latest jobs that a person started on one of these commits."""

    def plan_of_run(self, run: int) -> bytes | None: ...

    def own_comments(self, number: int) -> list[Post]:
        """Return the comments on a pull request that this token's account may have written."""

    def write_comment(self, number: int, body: str, replacing: int | None) -> None: ...

    def own_issues(self) -> list[Post]:
        """Return the open issues that this token's account may have written."""

    def write_issue(self, title: str, body: str, replacing: int | None) -> None: ...

    def close_issue(self, number: int, comment: str) -> None: ...
