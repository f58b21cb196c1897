"""Reads the repository's package manifests. Paths are relative to its root, and the root itself is ""."""

import os
import posixpath
import re
import tomllib
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cache
from pathlib import Path
from typing import Any, Literal, NamedTuple

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.workspace.config.documents import parse_document, read_bytes
from pulumi_pipeline.workspace.config.path_globs import PathGlobs

_STRING = r'("(?:[^"\\\n]|\\.)*")'
_JSON_COMMENT = re.compile(rf"{_STRING}|//[^\n]*|/\*.*?(?:\*/|\Z)", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|,(?=\s*[\]}}])")
_ALTERNATIVES = re.compile(r"\{([^{}]*)\}|[@+]\(([^()]*)\)")
# Such as `!(old)`. Taking it for any text can only add members.
_EXTENDED_GLOB = re.compile(r"[!?*]\([^()]*\)")


class Use(NamedTuple):
    """A path that a manifest leads to.

    A "file" just counts. A "package" counts too, and its manifests are read in turn.
    An "importable" package is one that the toolchain offers to a program that doesn't declare it.
    """

    kind: Literal["file", "package", "importable"]
    path: str


class Manifests:
    """The manifests of the work tree, each parsed once.

    `overlay` replaces some files, which gives the manifests of a commit. None there means no such file.
    `listing` gives the repository's paths, and is called only if a workspace's members are needed.
    """

    def __init__(
        self,
        root: Path,
        listing: Callable[[], Iterable[str]] = tuple,
        overlay: Mapping[str, Callable[[], bytes] | None] | None = None,
    ) -> None:
        self._root = root
        self._listing = listing
        self._overlay = overlay or {}
        # Each path that has been asked for, whether or not it exists.
        self.consulted: set[str] = set()
        self.exists = cache(self._exists)
        self.data = cache(self._data)
        self.folders_with = cache(self._folders_with)

    def _exists(self, path: str) -> bool:
        self.consulted.add(path)
        if path in self._overlay:
            return self._overlay[path] is not None
        return not is_outside(path) and os.path.isfile(f"{self._root}/{path}")

    def _content(self, path: str) -> bytes:
        if not self.exists(path):
            return b""
        read = self._overlay.get(path)
        return read() if read else read_bytes(self._root / path, path)

    def text(self, path: str) -> str:
        """Return a file's text, which is empty if there is no such file."""
        content = self._content(path)
        # pip and tsc both read the UTF-16 that PowerShell's `>` writes.
        is_wide = content.startswith((b"\xff\xfe", b"\xfe\xff"))
        return content.decode("utf-16" if is_wide else "utf-8-sig", "replace")

    def _data(self, path: str) -> dict[str, Any]:
        """Parse a TOML, YAML or JSON file. JSON may have comments and trailing commas, as tsconfig does."""
        text = self.text(path)
        if path.endswith(".toml"):
            try:
                return tomllib.loads(text)
            except (tomllib.TOMLDecodeError, RecursionError) as error:
                raise PipelineError(f"{path}: not valid TOML: {error}.", "Fix it.") from None
        if path.endswith(".json"):
            text = _JSON_COMMENT.sub(lambda found: found[1] or "\n" * found[0].count("\n"), text)
            text = _TRAILING_COMMA.sub(r"\1", text)
        value = parse_document(text.encode(), path).value
        return value if isinstance(value, dict) else {}

    def nearest(self, folder: str, *names: str) -> str | None:
        """Return the first folder at or above this one that has a file with one of these names."""
        having = (each for each in upwards(folder) if any(self.exists(join(each, name)) for name in names))
        return next(having, None)

    def _folders_with(self, *names: str) -> list[str]:
        """List every folder of the repository that has a file with one of these names."""
        paths = (path for path in {*self._listing(), *self._overlay} if path.endswith(names))
        found = (path for path in paths if posixpath.basename(path) in names and self.exists(path))
        return sorted({posixpath.dirname(path) for path in found if "node_modules" not in path.split("/")})


class Members:
    """Says which folders a workspace's globs make its members. A glob that starts with `!` excludes."""

    def __init__(self, top: str, globs: Iterable[str]) -> None:
        self._top = top
        # The final name keeps a glob from also matching the folders below a member.
        patterns = [
            f"{'!' * glob.startswith('!')}/{join(top, glob.removeprefix('!').lstrip('/'), '.member')}"
            for written in sorted(globs, key=lambda each: each.startswith("!"))
            for glob in _expand_alternatives(_EXTENDED_GLOB.sub("*", written.replace("\\", "/")))
        ]
        self._globs = PathGlobs(each for each in patterns if ".." not in each.split("/"))

    def __contains__(self, folder: str) -> bool:
        return folder == self._top or self._globs.match(join(folder, ".member"))


def _expand_alternatives(glob: str) -> Iterator[str]:
    """Turn `{apps,infra}/*`, or `@(apps|infra)/*`, into two globs."""
    found = _ALTERNATIVES.search(glob)
    if found is None:
        yield glob
        return
    for choice in found[1].split(",") if found[2] is None else found[2].split("|"):
        yield from _expand_alternatives(f"{glob[: found.start()]}{choice}{glob[found.end() :]}")


def join(folder: str, *relative: str) -> str:
    path = posixpath.normpath(posixpath.join(folder, *relative))
    return "" if path == "." else path


def path_from(folder: str, written: str) -> str:
    """Resolve a path that a manifest in this folder gives, which may have Windows' backslashes."""
    return join(folder, written.replace("\\", "/").replace("\0", ""))


def is_outside(path: str) -> bool:
    return path == ".." or path.startswith(("../", "/"))


def upwards(folder: str) -> Iterator[str]:
    """Yield `a/b`, then `a`, then the root."""
    while folder:
        yield folder
        folder = folder.rpartition("/")[0]
    yield ""


def strings(value: Any) -> Iterator[str]:
    """Yield the strings in a value, however its lists and mappings nest. Keys are left out."""
    if isinstance(value, str):
        yield value
    elif isinstance(value, dict | list):
        for each in value.values() if isinstance(value, dict) else value:
            yield from strings(each)
