"""What a remote holds right now. Its URL may carry a credential, so it is never put in a message."""

import logging
import re

from msgspec import Struct

from pulumi_pipeline.repository.git import NETWORK_TIMEOUT, Git, GitError, GitFailed
from pulumi_pipeline.system.debug_log import ignoring

ORIGIN = "origin"
OUR_REFS = "refs/pulumi-pipeline/"

_FETCH = ("-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "core.hooksPath=/dev/null", "fetch")
_QUIETLY = ("--quiet", "--no-tags", "--no-write-fetch-head", "--recurse-submodules=no")
_ADDRESS = re.compile(r"""\b[a-z][a-z0-9+]{1,10}://[^\s'"]+|\b[\w.-]{1,64}@[\w.-]{1,255}:[^\s'"]+""")
# What ssh and git may print before the cause.
_PREAMBLE = re.compile(r"^(?:(?:[Ww]arning: |\*\* |To |error: atomic push failed).*\n)+")


class RemoteRefs(Struct, frozen=True):
    tips: dict[str, str]
    default_branch: str | None

    def branch_tip(self, branch: str | None) -> str | None:
        return self.tips.get(f"refs/heads/{branch}")


def remote_url(git: Git, remote: str = ORIGIN) -> str | None:
    """Return the URL that git fetches the remote from, as configured and before any `insteadOf`."""
    try:
        return git.run("config", "--get-all", f"remote.{remote}.url").partition("\n")[0]
    except GitError as error:
        # Only 1 says that there is none. A config that git can't read must not pass for "no holds".
        if error.status == 1:
            return None
        raise


def origin_urls(git: Git | None) -> list[str]:
    """Return origin's URL both as configured and as `insteadOf` rewrites it, or none with no origin."""
    return list(filter(None, (remote_url(git), git.ask("remote", "get-url", ORIGIN)))) if git else []


def pushes_elsewhere(git: Git) -> bool:
    """Say whether a push to origin goes to any other address than the one that git fetches from."""
    return git.run("remote", "get-url", "--push", "--all", ORIGIN) != git.run("remote", "get-url", ORIGIN)


def talk(git: Git, remote: str, *arguments: str, timeout: float = NETWORK_TIMEOUT) -> str:
    """Run a command that calls the remote. A failure is cut to the line that gives its cause."""
    try:
        return git.run(*arguments, timeout=timeout)
    except GitFailed as error:
        said = _ADDRESS.sub(remote, error.said).replace(remote_url(git, remote) or remote, remote)
        cause = "".join(_PREAMBLE.sub("", said).splitlines()[:1])
        logging.getLogger(__name__).debug("git %s failed: %s", error.verb, said)
        raise GitFailed(error.verb, " ".join(cause.split()), error.status) from None


def list_remote(git: Git, remote: str = ORIGIN, timeout: float = NETWORK_TIMEOUT) -> RemoteRefs:
    patterns = ("HEAD", "refs/heads/*", f"{OUR_REFS}*")
    answer = talk(git, remote, "ls-remote", "--symref", "--", remote, *patterns, timeout=timeout)
    tips, default = {}, None
    for value, _, name in (line.partition("\t") for line in answer.split("\n") if line):
        if not value.startswith("ref: "):
            tips[name] = value
        elif name == "HEAD":
            default = value.removeprefix("ref: refs/heads/")
    if f"refs/heads/{default}" not in tips:
        # A bare repository's HEAD may name a branch that nobody ever pushed.
        branches = [name.removeprefix("refs/heads/") for name in tips if name.startswith("refs/heads/")]
        usual = (_noted_default(git), "main", "master", *branches[: len(branches) == 1])
        default = next((name for name in usual if name in branches), None)
    return RemoteRefs(tips, default)


def fetch(git: Git, remote: str, *refs: str, timeout: float = NETWORK_TIMEOUT) -> None:
    talk(git, remote, *_FETCH, *_QUIETLY, "--", remote, *refs, timeout=timeout)


def _noted_default(git: Git) -> str | None:
    noted = git.ask("symbolic-ref", "--quiet", f"refs/remotes/{ORIGIN}/HEAD")
    return noted and noted.removeprefix(f"refs/remotes/{ORIGIN}/")


def default_branch(git: Git) -> str | None:
    """Return origin's default branch: as the clone noted it, else as origin says, else main or master."""
    noted = _noted_default(git)
    if noted or remote_url(git) is None:
        return noted
    with ignoring(GitError, doing="asking origin for its default branch"):
        return list_remote(git).default_branch
    usual = (name for name in ("main", "master") if git.ask("rev-parse", "--verify", f"{ORIGIN}/{name}"))
    return next(usual, None)
