"""Works out a stack's full name. On Pulumi Cloud that always has the organization.

That comes from `settings`, else from where the stack already exists, else from Pulumi's default. Given a bare
name, Pulumi would look only in the default organization, and a deploy would make a second copy there.
"""

import os
import shlex
import threading
from collections.abc import Callable
from typing import TypeVar, cast

from pulumi_pipeline.model.errors import PipelineError, StepFailed, attempt
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.model.redaction import redact
from pulumi_pipeline.pulumi_cli.backend import CHOOSING_VARIABLES, backend_url, is_cloud, setting
from pulumi_pipeline.pulumi_cli.cli import ask
from pulumi_pipeline.pulumi_cli.listing import Listing, read_listing

T = TypeVar("T")

_LOGIN_VARIABLES = (*CHOOSING_VARIABLES, "PULUMI_ACCESS_TOKEN", "PULUMI_DEFAULT_ORGANIZATION")
# What each login has answered. Each question is asked once, so a stack's name can't change during a run.
_answers: dict[tuple[str, ...], object] = {}
_asking = threading.Lock()


def full_name(stack: Stack) -> str:
    """Return the name to give to `pulumi --stack`."""
    return _name_in(organization_of(stack), stack)


def _name_in(organization: str | None, stack: Stack) -> str:
    return f"{organization}/{stack.project.name}/{stack.name}" if organization else stack.name


def organization_of(stack: Stack) -> str | None:
    """Return the stack's organization, asking the service if need be.

    On a self-managed backend it is None, unless `settings` give one.
    """
    if stack.organization or not is_cloud(stack):
        return stack.organization
    having = organizations_having(stack)
    if len(having) == 1:
        return having[0]
    default = asked_once("default", stack, _default_organization)
    # A copy in the user's own organization, beside a team's, is more likely a mistake than the one meant.
    if not having or (default in having and default != asked_once("user", stack, _user)):
        return default
    raise StepFailed(
        f"{stack.id} could be {' or '.join(_name_in(each, stack) for each in having)}.",
        "Say which, with `organization` under `settings` in .pulumi-pipeline.yaml.",
    )


def organizations_having(stack: Stack) -> list[str]:
    """Return those of the user's organizations that have a stack of this name."""
    return _having(stack, asked_once("listing", stack, read_listing))


def known_organization(stack: Stack) -> str | None:
    """Return the stack's organization if that is known without asking the service."""
    if stack.organization or not _answers:
        return stack.organization
    listing, default = (_answers.get(_key(question, stack)) for question in ("listing", "default"))
    if not isinstance(listing, dict):
        return None
    having = _having(stack, listing)
    if len(having) == 1:
        return having[0]
    return default if isinstance(default, str) and (not having or default in having) else None


def list_backend(stack: Stack) -> Listing:
    """List every stack in this one's backend afresh. The first listing is kept for `organization_of`."""
    listing = read_listing(stack)
    if is_cloud(stack):
        _answers.setdefault(_key("listing", stack), listing)
    return listing


def by_hand(stack: Stack, *arguments: str) -> str:
    """Write a Pulumi command for a person to run on this stack, in the backend that its settings choose."""
    folder = os.path.relpath(stack.project.directory)
    name = _name_in(known_organization(stack), stack)
    command = shlex.join(["pulumi", *arguments, "--cwd", folder, "--stack", name])
    chosen = (name for name in CHOOSING_VARIABLES if name in stack.env)
    return " ".join([*(f"{name}={shlex.quote(redact(stack.env[name]))}" for name in chosen), command])


def _having(stack: Stack, listing: Listing) -> list[str]:
    return sorted(row.organization for row in listing.get((stack.project.name, stack.name), ()))


def _key(question: str, stack: Stack) -> tuple[str, ...]:
    return question, backend_url(stack), *(setting(stack, name) for name in _LOGIN_VARIABLES)


def asked_once(question: str, stack: Stack, read: Callable[[Stack], T]) -> T:
    """Return what `read` says for this stack's login, calling it only the first time.

    An error is kept too.
    """
    key = _key(question, stack)
    with _asking:
        if key not in _answers:
            # A broken project's error is its own, and no answer for the other stacks.
            answer = read(stack) if stack.project.problem else attempt(lambda: read(stack))
            _answers.setdefault(key, answer)
    found = _answers[key]
    if isinstance(found, PipelineError):
        raise found
    return cast(T, found)


def _default_organization(stack: Stack) -> str:
    said = ask(stack, "org", "get-default").decode().split()
    return said[0] if len(said) == 1 else _user(stack)


def _user(stack: Stack) -> str:
    return ask(stack, "whoami").decode().strip()
