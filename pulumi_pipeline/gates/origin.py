"""The `origin` gate refuses changes from a clone of any repository but the one that the config names."""

import re
from collections.abc import Iterable, Iterator, Sequence

from pulumi_pipeline.gates.gate import Gate, Objection, Subject
from pulumi_pipeline.model.request import MUTATIONS
from pulumi_pipeline.repository.remote import origin_urls

_URL = re.compile(r"[a-z][a-z0-9+.-]*://(?:[^/]*@)?([^/:]*)(?::\d*)?(/[^?#]*)", re.IGNORECASE)
_SCP = re.compile(r"(?:[^/]*@)?([^/:]+):(.*)")


class Origin(Gate):
    name = "origin"
    actions = MUTATIONS
    moments = ("run",)
    waivable = False

    def check(self, subject: Subject) -> Iterable[Objection] | None:
        expected = self.config.origin
        return objections(expected, origin_urls(self.pipeline.git)) if expected else None


def _host_and_path(address: str) -> tuple[str, str]:
    found = _URL.match(address) or _SCP.fullmatch(address)
    host, path = found.groups() if found else ("", address)
    return host.lower(), path.strip("/").lower().removesuffix(".git")


def _is_same(expected: str, url: str) -> bool:
    """Tell whether a remote's URL names the expected repository, which may be given without its host."""
    wanted_host, wanted = _host_and_path(expected)
    host, path = _host_and_path(url)
    if wanted_host:
        return (wanted_host, wanted) == (host, path)
    # A host's path must match whole: `fork/acme/infra` is another repository. A folder's only ends so.
    return wanted in (path, f"{host}/{path}") or (not host and path.endswith(f"/{wanted}"))


def objections(expected: str, urls: Sequence[str]) -> Iterator[Objection]:
    """Object unless one of origin's `urls` is the expected one.

    No URL is quoted, since it may hold a credential.
    """
    if not any(_is_same(expected, url) for url in urls):
        found = "has another repository as its origin" if urls else "has no remote named origin"
        yield Objection(
            f"This clone {found}, and the config allows changes only from {_host_and_path(expected)[1]}. A "
            "fork or copy would overwrite the real estate with its own programs. Run this from a clone of "
            "that repository; to see this one's, run: git remote get-url origin"
        )
