"""Reads files that may hold anything, and parses each at most once."""

import os
import stat
from typing import Any

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.system.byte_order_marks import encoding_of
from pulumi_pipeline.workspace.config.documents import MAX_BYTES, MAX_VALUES, Document, parse_document
from pulumi_pipeline.workspace.source.names import Unknown


def read_text(path: str) -> str:
    """Return a file's text with plain newlines. Raise `Unknown` if it is unreadable, huge or binary."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_BYTES:
            raise Unknown
        with open(path, "rb", buffering=0) as file:
            content = file.readall()
    except OSError:
        raise Unknown from None
    text = content.decode(encoding_of(content), "replace")
    if "\0" in text:
        raise Unknown
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def mapping(value: Any, *keys: str) -> dict[str, Any]:
    """Return the mapping under those keys, or an empty one where the file holds anything else."""
    for key in keys:
        value = value.get(key) if isinstance(value, dict) else None
    return value if isinstance(value, dict) else {}


class Documents:
    def __init__(self) -> None:
        self._parsed: dict[str, Document | None] = {}

    def get(self, path: str) -> Document:
        if path not in self._parsed:
            try:
                self._parsed[path] = parse_document(read_text(path).encode(), path, most=MAX_VALUES)
            except (PipelineError, Unknown):
                self._parsed[path] = None
        document = self._parsed[path]
        if document is None:
            raise Unknown
        return document
