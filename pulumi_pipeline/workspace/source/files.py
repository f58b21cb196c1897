"""Reads files that may hold anything, and parses each at most once."""

import codecs
import os
import stat
from typing import Any

from pulumi_pipeline.model.errors import PipelineError
from pulumi_pipeline.model.layout import Stack
from pulumi_pipeline.workspace.config.documents import MAX_BYTES, MAX_VALUES, Document, parse_document
from pulumi_pipeline.workspace.source.names import Unknown

# UTF-32's mark begins with UTF-16's, so it goes first.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: str) -> str:
    """A file's text with plain newlines; Unknown for one that is unreadable, huge or binary."""
    try:
        status = os.stat(path)
        if not stat.S_ISREG(status.st_mode) or status.st_size > MAX_BYTES:
            raise Unknown
        with open(path, "rb", buffering=0) as file:
            content = file.readall()
    except OSError:
        raise Unknown from None
    encoding = next((encoding for mark, encoding in _MARKS if content.startswith(mark)), "utf-8")
    text = content.decode(encoding, "replace").removeprefix("\ufeff")
    if "\0" in text:
        raise Unknown
    return text.replace("\r\n", "\n").replace("\r", "\n") if "\r" in text else text


def stack_file(stack: Stack) -> str:
    """`Stack.file` without the cost of a Path, which is most of the cost of an estate with no environment."""
    return f"{stack.project.config_directory}/Pulumi.{stack.name}{stack.project.file.suffix}"


def mapping(value: Any, *keys: str) -> dict[str, Any]:
    """The mapping under those keys; empty where the file holds anything else."""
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
