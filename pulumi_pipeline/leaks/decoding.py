"""Turns a file's bytes into text by looking at the bytes alone, never at its name or attributes."""

import codecs
import re
from collections.abc import Iterator
from itertools import chain, islice

_SAMPLE = 64 * 1024
# UTF-32 first: its little-endian mark starts with UTF-16's.
_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)
_NOT_TEXT = r"[\x00-\x07\x0e-\x1a\x1c-\x1f\ufffd]"
_WIDE_RUN = r"(?:[^\0]\0{1,3}+){4,}+"


def decode(blocks: Iterator[bytes]) -> Iterator[str] | None:
    """The text, block by block, or None for a binary file."""
    first = next(blocks, b"")
    encoding = _encoding(first[:_SAMPLE])
    return _decoded(chain([first], blocks), encoding) if encoding else None


def _decoded(blocks: Iterator[bytes], encoding: str) -> Iterator[str]:
    decoder = codecs.getincrementaldecoder(encoding)(errors="replace")
    for block in blocks:
        text = decoder.decode(block)
        yield _without_nuls(text) if "\0" in text else text


def _without_nuls(text: str) -> str:
    """Reads the UTF-16 that PowerShell's `>>` appends to an 8-bit file. A stray NUL parts two words."""
    return re.sub(_WIDE_RUN, lambda run: run[0].replace("\0", ""), text).replace("\0", " ")


def _encoding(sample: bytes) -> str | None:
    for mark, encoding in _MARKS:
        if sample.startswith(mark):
            return encoding
    if b"\0" not in sample:
        return "utf-8-sig"
    narrow = sample.replace(codecs.BOM_UTF16_LE, b"").replace(b"\0", b"").decode(errors="replace")
    narrow_is_text = _is_text(narrow)
    # An 8-bit line can pass for Chinese in UTF-16, so it is tried first.
    if narrow_is_text and re.search(rb"[ -~]{2}\r?\n[^\0]|[ -~]{12}", sample):
        return "utf-8-sig"
    readings = {name: sample.decode(name, errors="replace") for name in ("utf-16-le", "utf-16-be")}
    wide = max(readings, key=lambda name: len(readings[name].encode("ascii", errors="ignore")))
    if _is_text(readings[wide]) and re.search(r"[\t\r\n -~]{4}", readings[wide]):
        return wide
    return "utf-8-sig" if narrow_is_text else None


def _is_text(text: str) -> bool:
    """Whether at most one character in a hundred is undecodable or a control code."""
    beyond_allowance = islice(re.finditer(_NOT_TEXT, text), len(text) // 100, None)
    return bool(text) and not any(beyond_allowance)
