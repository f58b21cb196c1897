"""Tells a file's encoding from its byte order mark."""

import codecs

# UTF-32 goes first, since its little-endian mark starts with UTF-16's.
_MARKS = {
    "utf-32": (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE),
    "utf-16": (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE),
}


def encoding_of(content: bytes) -> str:
    """Return the codec that reads the content and drops its mark. With no mark, that is UTF-8's."""
    return next((name for name, marks in _MARKS.items() if content.startswith(marks)), "utf-8-sig")
