"""Sets of texts that can be searched and cached without holding any of the texts.

They say which states are worth reading. A wrong yes costs one read, and there is no wrong no.
"""

import re
import zlib
from collections.abc import Iterable

_ESCAPE = re.compile(r"\\(?:u[0-9a-fA-F]{4}|.)")
_WORD = re.compile(r"[A-Za-z0-9]{6,}")


def digest_set(texts: Iterable[str]) -> bytes:
    return b"".join(sorted(set(map(_digest, texts))))


def may_contain(digests: bytes, text: str) -> bool:
    return _digest(text) in digests


def id_words(text: str) -> set[str]:
    """Return the long words that have a digit, as generated ids and account numbers do. It takes JSON too."""
    return {word for word in _WORD.findall(_ESCAPE.sub(" ", text)) if not word.isalpha()}


def _digest(text: str) -> bytes:
    return zlib.crc32(text.encode(errors="replace")).to_bytes(4)
