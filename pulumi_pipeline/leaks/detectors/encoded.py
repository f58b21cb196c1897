"""Finds the text that a file holds in base64."""

import binascii
from collections.abc import Iterable, Iterator

from pulumi_pipeline.leaks.text import compiled

# Four characters that decode to three of ASCII. Hashes, keys and images don't start with six of these.
_ASCII_QUAD = "[C-Za-f][A-HQ-Xg-nw-z0-3][ABEFIJMNQRUVYZcdghklopstwx014589][A-Za-z0-9+/]"
_OPENING = 24
OPENING_SHAPE = rf"(?:^|[^A-Za-z0-9+/])(?:{_ASCII_QUAD}){{{_OPENING // 4}}}"
# `base64` and PEM wrap their lines at 60 columns or more.
_NEXT_LINE = r"(?<=[A-Za-z0-9+/]{60})\r?\n[ \t]{0,80}+[A-Za-z0-9+/]++(?==|[\"']?\r?$)"
_BLOB = rf"[A-Za-z0-9+/]++(?:{_NEXT_LINE})*+"


def base64_texts(content: str, opening_ends: Iterable[int]) -> Iterator[tuple[int, str]]:
    """Yield the start and the decoded text of each run of base64."""
    read_to = 0
    for start in (end - _OPENING for end in opening_ends):
        if start >= read_to and (blob := compiled(_BLOB).match(content, start)):
            read_to = blob.end()
            if plain := decode_base64("".join(blob[0].split())):
                yield start, plain


def decode_base64(value: str) -> str | None:
    """Return the text that base64 encodes, or None if it isn't base64 of text."""
    try:
        bare = value.rstrip("=")
        return binascii.a2b_base64(bare + "=" * (-len(bare) % 4), strict_mode=True).decode()
    except ValueError:
        return None
