"""Tells a report that one of our verbs wrote from a user's own file."""

import re

import msgspec

from pulumi_pipeline.model.report import REPORT_MARK
from pulumi_pipeline.system.debug_log import ignoring

_MARKED = re.compile(rb"(<!--|#|//|%%) " + REPORT_MARK.encode())
_JSON_START = re.compile(rb'\s*\{\s*"schema":\s*\d+,')
# The keys that each of our JSON documents has had since its first release.
_KEYS = (
    {"action", "ok", "commit", "seconds", "gates", "steps", "dry", "interrupted", "notes"},
    {"steps", "edges", "loose_ends", "warnings"},
    {"steps", "ok", "holds_error", "notes"},
    {"checks", "ok", "notes"},
    {"for", "waves", "merge", "warnings"},
)


def is_report(path: str) -> bool:
    if path.endswith((".json", ".md", ".html", ".dot", ".mmd", ".yml", ".yaml")):
        with (
            ignoring(
                OSError,
                ValueError,
                RecursionError,
                msgspec.MsgspecError,
                doing="telling whether a file is a report",
            ),
            open(path, "rb") as file,
        ):
            start = file.read(200)
            if not _JSON_START.match(start):
                return _MARKED.match(start) is not None
            found = msgspec.json.decode(start + file.read(), type=dict[str, msgspec.Raw]).keys()
            return any(keys <= found for keys in _KEYS)
    return False
