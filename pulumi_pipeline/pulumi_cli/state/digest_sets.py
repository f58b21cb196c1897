"""Sets of texts that can be searched and cached without holding any of the texts.

They say which states are worth reading. A wrong yes costs one read, and there is no wrong no.
"""

import re
import zlib
from base64 import b64decode
from collections.abc import Iterable

_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|.)")
_WORD = re.compile(r"[A-Za-z0-9]{6,}")
_BASE64 = re.compile(r"[A-Za-z0-9+/]{12,}={0,2}")


def digest_set(texts: Iterable[str]) -> bytes:
    return b"".join(sorted(set(map(_digest, texts))))


def may_contain(digests: bytes, text: str) -> bool:
    return _digest(text) in digests


def id_words(text: str) -> set[str]:
    """Return the long words that have a digit, as generated ids and account numbers do. It takes JSON too."""
    return {word for word in _WORD.findall(_ESCAPE.sub(" ", text)) if not word.isalpha()}


def mentioned_words(json: str) -> set[str]:
    """Return the id words in a JSON text, and in what any base64 in it decodes to."""
    return id_words(" ".join([json, *map(from_base64, set(_BASE64.findall(json)))]))


def from_base64(text: str) -> str:
    """Return the text that this one encodes, or an empty one if it encodes none."""
    try:
        return b64decode(text).decode() if _BASE64.fullmatch(text) else ""
    except ValueError:
        return ""


def _digest(text: str) -> bytes:
    return zlib.crc32(text.encode(errors="replace")).to_bytes(4)
