"""Reads what set a CI job off, from the variables of GitHub Actions or GitLab CI."""

import os
from pathlib import Path
from typing import Literal

import msgspec
from msgspec import Struct
from msgspec.structs import replace

from pulumi_pipeline.model.errors import PipelineError, explaining

System = Literal["github", "gitlab"]
Kind = Literal["pull-request", "fork", "merge-queue", "closed", "merge", "schedule", "manual", "other"]

_USE_THE_FILE = "Run it from the file that `pulumi-pipeline init --ci {}` writes."


class Event(Struct, frozen=True, kw_only=True):
    system: System
    kind: Kind
    api_url: str
    # `owner/name` on GitHub, and the project's id on GitLab.
    repository: str
    # The id and the page of the workflow run or job, which is what holds the artifacts.
    run: str
    run_url: str
    actor: str
    default_branch: str = ""
    number: int = 0
    # The pull request's own last commit. The checkout may be a trial merge of it.
    head: str = ""
    # What to compare with: the target of a pull request, or the branch's tip before a push.
    base: str = ""
    labels: tuple[str, ...] = ()
    # The id of the plan that the person who started the job wants applied.
    plan: str = ""

    @property
    def noun(self) -> str:
        return "pull request" if self.system == "github" else "merge request"

    def reference(self, number: int) -> str:
        return f"{'#' if self.system == 'github' else '!'}{number}"

    @property
    def sandbox(self) -> str:
        return f"{'pr' if self.system == 'github' else 'mr'}-{self.number}"


def read_event() -> Event:
    if os.environ.get("GITHUB_ACTIONS") == "true":
        return _on_github()
    if os.environ.get("GITLAB_CI") == "true":
        return _on_gitlab()
    raise PipelineError(
        "ci-run is for a job of GitHub Actions or GitLab CI, and this is neither.",
        "To set one up, run: pulumi-pipeline init --ci github (or gitlab)",
    )


def _required(name: str) -> str:
    if not os.environ.get(name):
        raise PipelineError(f"{name} is not set.", "The CI system sets it. Pass it on to this command.")
    return os.environ[name]


class _Repository(Struct):
    id: int = 0
    default_branch: str = ""


class _Branch(Struct):
    ref: str
    sha: str
    # None if the fork was deleted.
    repo: _Repository | None = None


class _Label(Struct):
    name: str


class _PullRequest(Struct):
    number: int
    state: str
    head: _Branch
    base: _Branch
    labels: list[_Label] = []


class _MergeGroup(Struct):
    base_sha: str


class _Inputs(Struct):
    plan: str | None = None


class _Payload(Struct):
    repository: _Repository | None = None
    pull_request: _PullRequest | None = None
    merge_group: _MergeGroup | None = None
    inputs: _Inputs | None = None
    before: str = ""


def _on_github() -> Event:
    name, payload = _required("GITHUB_EVENT_NAME"), _read_payload(_required("GITHUB_EVENT_PATH"))
    repository, run = _required("GITHUB_REPOSITORY"), _required("GITHUB_RUN_ID")
    ref = os.environ.get("GITHUB_REF", "")
    # GitHub runs a schedule only on the default branch.
    default = ref.removeprefix("refs/heads/") if name == "schedule" else ""
    event = Event(
        system="github",
        kind="other",
        api_url=_required("GITHUB_API_URL"),
        repository=repository,
        run=run,
        run_url=f"{_required('GITHUB_SERVER_URL')}/{repository}/actions/runs/{run}",
        actor=os.environ.get("GITHUB_ACTOR", ""),
        default_branch=default or (payload.repository or _Repository()).default_branch,
        base=payload.before,
        plan=((payload.inputs or _Inputs()).plan or "").strip(),
    )
    if name == "pull_request" and (pull := payload.pull_request):
        is_fork = pull.head.repo is None or pull.base.repo is None or pull.head.repo.id != pull.base.repo.id
        if is_fork and pull.state == "closed":
            return event
        return replace(
            event,
            kind="fork" if is_fork else "closed" if pull.state == "closed" else "pull-request",
            number=pull.number,
            head=pull.head.sha,
            base=f"origin/{pull.base.ref}",
            labels=tuple(label.name for label in pull.labels),
        )
    if name == "merge_group" and payload.merge_group:
        return replace(event, kind="merge-queue", base=payload.merge_group.base_sha)
    kinds: dict[str, Kind] = {"push": "merge", "schedule": "schedule", "workflow_dispatch": "manual"}
    if name not in kinds:
        raise PipelineError(f"ci-run doesn't act on the event {name}.", _USE_THE_FILE.format("github"))
    return replace(event, kind=kinds[name]) if ref == f"refs/heads/{event.default_branch}" else event


def _read_payload(name: str) -> _Payload:
    hint = "GITHUB_EVENT_PATH must name the file that GitHub wrote."
    with explaining(f"The event in {name} can't be read", hint):
        content = Path(name).read_bytes()
    try:
        return msgspec.json.decode(content, type=_Payload)
    except msgspec.MsgspecError as error:
        raise PipelineError(f"The event in {name} can't be read: {error}.", hint) from None


def _on_gitlab() -> Event:
    source, given = _required("CI_PIPELINE_SOURCE"), os.environ.get
    event = Event(
        system="gitlab",
        kind="other",
        api_url=_required("CI_API_V4_URL"),
        repository=given("CI_MERGE_REQUEST_PROJECT_ID") or _required("CI_PROJECT_ID"),
        run=_required("CI_JOB_ID"),
        run_url=_required("CI_JOB_URL"),
        actor=given("GITLAB_USER_LOGIN", ""),
        default_branch=_required("CI_DEFAULT_BRANCH"),
        base=given("CI_COMMIT_BEFORE_SHA", ""),
        plan=given("PLAN", "").strip(),
    )
    if source == "merge_request_event":
        return _merge_request(event)
    kinds: dict[str, Kind] = {"push": "merge", "schedule": "schedule", "web": "manual"}
    if source not in kinds:
        raise PipelineError(f"ci-run doesn't act on a {source} pipeline.", _USE_THE_FILE.format("gitlab"))
    return replace(event, kind=kinds[source]) if given("CI_COMMIT_BRANCH") == event.default_branch else event


def _merge_request(event: Event) -> Event:
    given, number = os.environ.get, _required("CI_MERGE_REQUEST_IID")
    if not number.isdecimal():
        raise PipelineError("CI_MERGE_REQUEST_IID is not a number.", "Leave it as GitLab sets it.")
    kind: Kind = "pull-request"
    if given("CI_MERGE_REQUEST_SOURCE_PROJECT_ID", event.repository) != event.repository:
        kind = "fork"
    elif given("CI_ENVIRONMENT_ACTION") == "stop":
        # GitLab starts no pipeline when a merge request ends, but it stops the request's environments.
        kind = "closed"
    elif given("CI_MERGE_REQUEST_EVENT_TYPE") == "merge_train":
        kind = "merge-queue"
    # The source and target variables are set only where the checkout is a trial merge.
    return replace(
        event,
        kind=kind,
        number=int(number),
        head=given("CI_MERGE_REQUEST_SOURCE_BRANCH_SHA") or _required("CI_COMMIT_SHA"),
        base=given("CI_MERGE_REQUEST_TARGET_BRANCH_SHA") or _required("CI_MERGE_REQUEST_DIFF_BASE_SHA"),
        labels=tuple(filter(None, given("CI_MERGE_REQUEST_LABELS", "").split(","))),
    )
