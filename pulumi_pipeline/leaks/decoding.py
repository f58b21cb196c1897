"""Turns a file's bytes into text by looking at the bytes alone, never at its name or attributes."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain

from pulumi_pipeline.system.byte_order_marks import encoding_of

_SAMPLE = 64 * 1024
_NOT_TEXT = r"[\x00-\x07\x0e-\x1a\x1c-\x1f\ufffd]"
_WIDE_RUN = r"(?:[^\0]\0{1,3}+){4,}+"


def decode(blocks: Iterator[bytes]) -> Iterator[str] | None:
    """Return the text block by block, or None for a binary file. With no byte order mark it is UTF-8."""
    first = next(blocks, b"")
    encoding = encoding_of(first)
    if encoding == "utf-8-sig" and _is_binary(first[:_SAMPLE]):
        return None
    decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
    return (_without_nuls(decoder.decode(block)) for block in chain([first], blocks))


def _without_nuls(text: str) -> str:
    """Drop the NULs of UTF-16 that has no mark, as PowerShell's `>>` appends. A stray one parts words."""
    if "\0" not in text:
        return text
    return re.sub(_WIDE_RUN, lambda run: run[0].replace("\0", ""), text).replace("\0", " ")


def _is_binary(sample: bytes) -> bool:
    """Say whether it has NULs, and over one in a hundred of its other characters is not text."""
    if b"\0" not in sample:
        return False
    text = sample.replace(codecs.BOM_UTF16_LE, b"").replace(b"\0", b"").decode(errors="replace")
    return not text or len(re.findall(_NOT_TEXT, text)) > len(text) // 100
