"""Asks Pulumi Cloud which stacks read one. The oldest CLI that we support has no command for that."""

import json
import logging
from http import HTTPStatus
from http.client import HTTPException
from pathlib import Path
from urllib.error import HTTPError
from urllib.parse import quote
from urllib.request import Request, urlopen

import msgspec
from msgspec import Struct

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.pulumi_cli.backend import backend_url, pulumi_home, setting
from pulumi_pipeline.pulumi_cli.names import full_name
from pulumi_pipeline.pulumi_cli.throttling import rate_limited_tries
from pulumi_pipeline.system.debug_log import ignoring
from pulumi_pipeline.system.interrupt import stop_if_interrupted

_SECONDS = 30


class _Reader(Struct, rename="camel"):
    name: str
    routing_project: str
    organization: str = ""


class _Answer(Struct, rename="camel"):
    referenced_stacks: list[_Reader] | None


def readers_in_service(stack: Stack) -> list[str]:
    """Return the full names of the stacks that read this one. It raises if the service has no answer."""
    name = full_name(stack)
    try:
        answer = msgspec.json.decode(
            _get(stack, f"/api/stacks/{quote(name)}/downstreamreferences"), type=_Answer
        )
    except (OSError, ValueError, HTTPException, msgspec.MsgspecError) as error:
        raise PipelineError(f"Pulumi Cloud doesn't say who reads {stack.id}: {error}") from None
    own = name.partition("/")[0]
    return [
        f"{each.organization or own}/{each.routing_project}/{each.name}"
        for each in answer.referenced_stacks or ()
    ]


def _get(stack: Stack, path: str) -> bytes:
    request = Request(backend_url(stack).rstrip("/") + path, headers={"Accept": "application/vnd.pulumi+8"})
    # The token is for this service alone, wherever it may redirect to.
    request.add_unredirected_header("Authorization", f"token {_access_token(stack)}")
    for _ in rate_limited_tries(stop_if_interrupted):
        stop_if_interrupted()
        logging.getLogger(__name__).debug("%s: GET %s", stack.id, path)
        try:
            with urlopen(request, timeout=_SECONDS) as response:
                return bytes(response.read())
        except HTTPError as error:
            error.close()
            if error.code != HTTPStatus.TOO_MANY_REQUESTS:
                raise
    raise OSError("it is limiting requests")


def _access_token(stack: Stack) -> str:
    """Return the token from the environment, or else the one that `pulumi login` stored in the clear."""
    token = setting(stack, "PULUMI_ACCESS_TOKEN")
    if not token:
        file = Path(setting(stack, "PULUMI_CREDENTIALS_PATH") or pulumi_home(stack), "credentials.json")
        with ignoring(OSError, ValueError, LookupError, TypeError, doing="reading Pulumi's login"):
            token = json.loads(file.read_bytes())["accessTokens"][backend_url(stack)]
    # The error for a header that can't be sent would quote it.
    if not (isinstance(token, str) and token and token.isascii() and token.isprintable()):
        raise ValueError("there is no access token to ask with")
    return token
