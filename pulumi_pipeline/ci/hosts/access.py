"""Takes the host's token out of the environment, and connects with it."""

import base64
import os

from pulumi_pipeline.ci.events import Event
from pulumi_pipeline.ci.hosts.host import TOKEN_VARIABLE, Host, HostError
from pulumi_pipeline.model.redaction import remember_secret
from pulumi_pipeline.repository.git import authenticate

# The runner's own tokens. Programs may need them, as for OIDC, so they are only masked.
_RUNNER_TOKENS = ("ACTIONS_ID_TOKEN_REQUEST_TOKEN", "ACTIONS_RUNTIME_TOKEN", "CI_JOB_TOKEN")
_SHORTEST_TOKEN = 8


def take_token(event: Event) -> str:
    """Return the token, mask it, and remove each variable that holds it, so that no program inherits it.

    On GitHub our own git commands get it too. The checkout then needn't store it where a program can read it.
    """
    for name in _RUNNER_TOKENS:
        remember_secret(os.environ.get(name, ""))
    token = os.environ.pop(TOKEN_VARIABLE, "").strip()
    if len(token) >= _SHORTEST_TOKEN:
        remember_secret(token)
        for name in [name for name, value in os.environ.items() if token in value]:
            del os.environ[name]
    if token and event.system == "github":
        encoded = base64.b64encode(f"x-access-token:{token}".encode()).decode()
        remember_secret(encoded)
        authenticate(f"{os.environ['GITHUB_SERVER_URL']}/", f"Authorization: Basic {encoded}")
    return token


def connect(event: Event, token: str) -> Host:
    if not token:
        hint = (
            "Give the step `env: {PULUMI_PIPELINE_TOKEN: ${{ github.token }}}`."
            if event.system == "github"
            else "Add a masked CI/CD variable: an access token with the `api` scope and the Reporter role."
        )
        raise HostError(f"{TOKEN_VARIABLE} is not set.", hint)
    try:
        if event.system == "github":
            from pulumi_pipeline.ci.hosts.github import GitHub

            return GitHub(event.api_url, event.repository, token)
        from pulumi_pipeline.ci.hosts.gitlab import GitLab

        return GitLab(event.api_url, event.repository, token)
    except ImportError as error:
        raise HostError(
            f"ci-run needs the {event.system} extra: {error}.",
            f"Install it as `pulumi-pipeline[{event.system}]`.",
        ) from None
